-- The columns that a KEEL file declares as its outputs.
if(
    regexp_full_match(${source}, ${keel_name}),
    __rough_file_outputs(${source}, __rough_database(), current_setting('file_search_path')),
    []
)
