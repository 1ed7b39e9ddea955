-- What query_table is to read: the name itself, unless that may be a file's.
if(regexp_full_match(${source}, ${file_name}), '__rough_file', ${source})
