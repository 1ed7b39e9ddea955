-- The text of the column whose name is __rough_decision. Only that column is cast.
coalesce(UNPACK(CASE
    WHEN alias(COLUMNS(__rough_row.*)) <> __rough_decision THEN NULL
    WHEN alias(COLUMNS(__rough_row.*)) = __rough_decision THEN COLUMNS(__rough_row.*)::VARCHAR
END))
