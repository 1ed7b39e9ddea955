-- Each object's layer: its distance from the origin, in steps of delta, rounded up.
-- `gaps` lists its distance from the fitted minimum on each numeric attribute, NULL if missing.
-- The steps are a little wider than a neighbourhood, so that rounding cannot part neighbours by
-- two layers. Past 1e8 layers that no longer holds, and the object is compared with every layer.
SELECT if(layer <= 1e8 AND ${is_placed}, layer::INTEGER, ${any_layer})
FROM (
    SELECT gaps, ceil(coalesce(${norm}, 0)) AS layer
    FROM (SELECT gaps, list_transform(gaps, lambda gap: gap / (${delta} * (1 + 1e-6))) AS steps FROM input)
)
