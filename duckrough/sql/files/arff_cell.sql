coalesce(
    ${value},
    if(${cell} IS NULL, NULL, error(format(${problem}, ${path}, cleaned.number, to_json(left(${cell}, 60)), ${shown_name})))
) AS ${name}
