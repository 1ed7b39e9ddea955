-- The text of the column whose name is __rough_decision. Only that column is cast.
-- The error never happens. It keeps the optimizer off, which would take the square of the columns.
CASE WHEN __rough_share < 0 THEN error('unreachable') ELSE left(coalesce(UNPACK(CASE
    WHEN alias(COLUMNS(__rough_row.*)) <> __rough_decision THEN NULL
    WHEN alias(COLUMNS(__rough_row.*)) = __rough_decision THEN COLUMNS(__rough_row.*)::VARCHAR
END), ''), __rough_label_length) END
