-- The cells of the attributes that share a type, in that type.
list_transform(list_select(cells, ${positions}), lambda cell, index: coalesce(
    ${value},
    CASE
        WHEN cell = '' THEN ${zero}
        WHEN cell IS NOT NULL THEN error(format(${problem}, ${path}, number, to_json(left(cell, 60)), ${names}[index]))
    END
))
