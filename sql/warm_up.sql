-- Calls that between them use every kernel. Each paragraph after the first runs by itself.
CREATE MACRO u(n, k) AS hash(n, k) % 1000003 / 1000003;
CREATE MACRO made(size) AS TABLE SELECT
    range AS id, u(range, 1) AS a, u(range, 2) AS b, u(range, 3) AS c, u(range, 4) AS d,
    u(range, 5) AS e, if(range % 9 = 0, NULL, u(range, 6)) AS f, floor(u(range, 7) * 9) AS g,
    'k' || floor(u(range, 8) * 5) AS h, a + b * c + u(range, 9) / 9 AS amount,
    ['low', 'mid', 'high'][1 + (amount > 0.6)::INTEGER + (amount > 1.1)::INTEGER] AS class
FROM range(size);
CREATE TABLE small AS SELECT * EXCLUDE (amount) FROM made(600);
CREATE TABLE large AS SELECT * EXCLUDE (amount) FROM made(40000);
CREATE TABLE number AS SELECT * EXCLUDE (class) FROM made(600)

FROM rough_reduct('large', delta := 0.3);
FROM rough_reduct('large', delta := 0.02);
FROM rough_reduct('small', delta := 0);
FROM rough_reduct('large', sample := 500);
FROM rough_rank('small');
FROM rough_granules('small');
FROM rough_neighbors('small', delta := 0.5);
FROM rough_approximation('small')

FROM rough_reduct('large', delta := 0.2, metric := 'manhattan', missing := 'match');
FROM rough_reduct('large', measure := 'correlation', delta := 0.6, exclude := ['g', 'h']);
FROM rough_rank('small', measure := 'dependency');
FROM rough_reduct('large', measure := 'dependency');
FROM rough_reduct('small', measure := 'dependency', beta := 0.8);
FROM rough_reduct('small', measure := 'error');
FROM rough_reduct('small', measure := 'fuzzy');
FROM rough_rank('small', measure := 'fuzzy');
FROM rough_approximation('small', measure := 'fuzzy');
FROM rough_score('small')

FROM rough_predict('small');
FROM rough_predict('number', decision := 'amount', new := 'number');
FROM rough_rules('small', certain := true);
FROM rough_validate('small', folds := 2);
FROM rough_fit('small', name := 'model');
FROM rough_apply('small', model := 'model');
FROM rough_check('small', model := 'model');
FROM rough_segments('small', baseline := 'large')

FROM rough_importance('small');
FROM rough_select('number', decision := 'amount');
FROM rough_select('small', delta := 0.2);
FROM rough_select('large');
FROM rough_drift('small', baseline := 'small');
FROM rough_budget('small');
FROM rough_select('large', sample := 300);
CREATE VIEW huge AS SELECT u(range, 1) AS a, a > 0.5 AS class FROM range(110000);
FROM rough_select('huge')

FROM rough_reducts('small', delta := 0.05);
FROM rough_reducts('small', delta := 0.05, measure := 'dependency');
FROM rough_reducts('small', bins := 3);
FROM rough_keys('small');
FROM rough_cuts('small');
FROM rough_cuts('small', method := 'discernibility');
FROM rough_track('large', delta := 0.05, mode := 'deferred');
INSERT INTO large SELECT * REPLACE (id + 40000 AS id, a / 2 AS a) FROM small;
DELETE FROM large WHERE id < 9;
FROM rough_refresh('large')

FROM rough_track('large', delta := 0.05, mode := 'immediate');
INSERT INTO large SELECT * REPLACE (id + 40000 AS id, a / 2 AS a) FROM small;
DELETE FROM large WHERE id < 9;
UPDATE large SET a = a / 2 WHERE id < 5000;
UPDATE large SET b = b / 2 WHERE id < 5000
