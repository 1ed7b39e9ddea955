-- Format 3 had only neighbours, and their pages in a table of their own.
INSERT INTO ${store}.models BY NAME
SELECT * REPLACE (NULL AS expression), 'neighbors' AS form FROM temp.__rough_older_models;
DROP TABLE temp.__rough_older_models;
INSERT INTO ${store}.pages SELECT ${table_id}, revision, page, data FROM ${store}.model_pages;
DROP TABLE ${store}.model_pages
