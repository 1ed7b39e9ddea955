-- The columns that a KEEL file declares as its outputs.
if(
    ${is_keel},
    __rough_file_outputs(${source}, __rough_database(), current_setting('file_search_path')),
    []
)
