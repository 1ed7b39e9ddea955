-- The first line from the header on that has another number of fields than most.
SELECT number, len(string_split(regexp_replace(line, '"[^"]*"', '', 'g'), ${delimiter})) AS fields
FROM (${lines})
WHERE number >= ${first} AND fields <> ${width} AND NOT starts_with(line, '#')
ORDER BY number ASC
LIMIT 1
