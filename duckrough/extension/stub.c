// Starts Python inside a DuckDB client, and carries Arrow arrays between the two.
//
// It knows none of our functions: loading.py declares them through add_udf and add_macro.
// building.py writes environment.h, which names the Python environment.
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#define DUCKDB_V2_API_ALLOW_UNSTABLE 1
#define DUCKDB_EXTENSION_NAME duckrough
#include "duckdb_extension_v2.h"
#include "environment.h"

DUCKDB_EXTENSION_EXTERN

#define TEXT(text) (&(duckdb_v2_str){text, strlen(text)})
// DuckDB's calls give 0, or else have put their error into `err`.
#define TRY(call) do { if (call) goto done; } while (0)
#define RELEASE(arrow) do { if ((arrow).release) (arrow).release(&(arrow)); } while (0)
// libpython is not linked, so that its absence can be explained.
#define PYTHON(function) ((__typeof__(&function))dlsym(libpython, #function))

typedef duckdb_v2_error_info_handle *Error;

// loading.py mirrors these four types.
typedef struct {
    struct ArrowSchema *schema;
    struct ArrowArray *array;
} Batch;

typedef void (*Udf)(idx_t rows, Batch *arguments, Batch *result, Error err);

typedef struct {
    const char *name;
    const char *default_type;  // NULL if it has no default.
    const char *default_text;  // NULL if the default is NULL.
} Parameter;

typedef struct {
    duckdb_v2_extension_handle extension;
    duckdb_v2_factory_handle factory;
    Error err;
} Load;

static void *libpython;  // Set once Python runs. It then runs until the process ends.

static void fail(Error err, const char *message) {
    duckdb_v2_error_info_set_code(*err, DUCKDB_V2_ERROR_INPUT_INVALID);
    duckdb_v2_error_info_set_text(*err, TEXT(message));
}

// ---- A call

static bool export_arguments(duckdb_v2_scalar_function_exec_info_handle call, idx_t count,
                             duckdb_v2_context_handle context, Batch *batch, Error err) {
    bool failed = true;
    duckdb_v2_factory_handle factory;
    duckdb_v2_vector_handle arguments[count], column;
    duckdb_v2_logical_type_handle types[count];
    duckdb_v2_str names[count];
    duckdb_v2_data_chunk_handle chunk = NULL;
    duckdb_v2_arrow_exporter_handle exporter = NULL;
    memset(types, 0, sizeof types);

    for (idx_t i = 0; i < count; i++) {
        TRY(duckdb_v2_scalar_function_exec_get_arg(call, i, &arguments[i], err));
        TRY(duckdb_v2_vector_get_logical_type(arguments[i], &types[i], err));
        names[i] = *TEXT("argument");
    }
    TRY(duckdb_v2_context_get_factory(context, &factory, err));
    TRY(duckdb_v2_data_chunk_create(factory, types, count, &chunk, err));
    for (idx_t i = 0; i < count; i++) {
        TRY(duckdb_v2_data_chunk_get_vector(chunk, i, &column, err));
        TRY(duckdb_v2_vector_reference(column, arguments[i], err));
    }
    TRY(duckdb_v2_arrow_exporter_create(context, types, names, count, 0, &exporter, err));
    TRY(duckdb_v2_arrow_exporter_get_schema(exporter, batch->schema, err));
    TRY(duckdb_v2_arrow_exporter_append(exporter, &chunk, false, true, err));
    TRY(duckdb_v2_arrow_exporter_next_array(exporter, batch->array, err));
    failed = false;
done:
    duckdb_v2_arrow_exporter_destroy(&exporter);
    duckdb_v2_data_chunk_destroy(&chunk);
    for (idx_t i = 0; i < count; i++) duckdb_v2_logical_type_destroy(&types[i]);
    return failed;
}

static void import_result(duckdb_v2_scalar_function_exec_info_handle call,
                          duckdb_v2_context_handle context, Batch *batch, Error err) {
    duckdb_v2_vector_handle column, result;
    duckdb_v2_data_chunk_handle chunk = NULL;
    duckdb_v2_arrow_importer_handle importer = NULL;

    TRY(duckdb_v2_arrow_importer_create(context, batch->schema, 0, &importer, err));
    TRY(duckdb_v2_arrow_importer_append(importer, batch->array, true, true, err));
    TRY(duckdb_v2_arrow_importer_next_chunk(importer, &chunk, err));
    TRY(duckdb_v2_data_chunk_get_vector(chunk, 0, &column, err));
    TRY(duckdb_v2_scalar_function_exec_get_result(call, &result, err));
    TRY(duckdb_v2_vector_reference(result, column, err));
done:
    duckdb_v2_data_chunk_destroy(&chunk);
    duckdb_v2_arrow_importer_destroy(&importer);
}

static void call_udf(duckdb_v2_scalar_function_exec_info_handle call,
                     duckdb_v2_context_handle context, Error err) {
    void *udf;
    idx_t rows, count, unused;
    Batch arguments = {&(struct ArrowSchema){0}, &(struct ArrowArray){0}};
    Batch result = {&(struct ArrowSchema){0}, &(struct ArrowArray){0}};

    TRY(duckdb_v2_scalar_function_exec_get_user_data(call, &udf, err));
    TRY(duckdb_v2_scalar_function_exec_get_row_count(call, &rows, err));
    TRY(duckdb_v2_scalar_function_exec_get_arg_count(call, &unused, &count, &unused, &unused, err));
    if (!rows) return;
    if (count) TRY(export_arguments(call, count, context, &arguments, err));
    ((Udf)udf)(rows, count ? &arguments : NULL, &result, err);
    if (result.array->release) import_result(call, context, &result, err);
done:
    RELEASE(*arguments.schema);
    RELEASE(*arguments.array);
    RELEASE(*result.schema);
    RELEASE(*result.array);
}

// ---- Declaring functions. Each gives whether it failed.

static bool add_parameter(Load *load, duckdb_v2_function_signature_handle signature,
                          Parameter parameter, DUCKDB_V2_FUNCTION_PARAMETER_KIND kind) {
    bool failed = true;
    Error err = load->err;
    duckdb_v2_factory_handle factory = load->factory;
    duckdb_v2_logical_type_handle any = NULL, type = NULL;
    duckdb_v2_value_handle text = NULL, value = NULL;

    if (parameter.default_type) {
        TRY(duckdb_v2_factory_create_type_from_text(
            factory, TEXT(parameter.default_type), &type, err));
        if (parameter.default_text) {
            TRY(duckdb_v2_value_create_varchar(factory, TEXT(parameter.default_text), &text, err));
            TRY(duckdb_v2_value_cast(factory, text, type, &value, err));
        } else {
            TRY(duckdb_v2_value_create_null(factory, type, &value, err));
        }
    }
    TRY(duckdb_v2_factory_create_type_from_id(
        factory, DUCKDB_V2_LOGICAL_TYPE_ID_ANY, NULL, NULL, 0, &any, err));
    failed = duckdb_v2_function_signature_add_parameter(
        signature, TEXT(parameter.name), any, value, kind, err);
done:
    duckdb_v2_value_destroy(&value);
    duckdb_v2_value_destroy(&text);
    duckdb_v2_logical_type_destroy(&type);
    duckdb_v2_logical_type_destroy(&any);
    return failed;
}

// It takes any arguments, NULL too. `on_close` is called when its database is closed.
static bool add_udf(Load *load, const char *name, Udf udf, const char *returns, bool has_effects,
                    void (*on_close)(void *udf)) {
    bool failed = true;
    Error err = load->err;
    duckdb_v2_function_signature_handle signature;
    duckdb_v2_scalar_function_handle function = NULL;
    duckdb_v2_logical_type_handle type = NULL;

    TRY(duckdb_v2_scalar_function_create(load->factory, &function, err));
    TRY(duckdb_v2_scalar_function_set_name(function, TEXT(name), err));
    TRY(duckdb_v2_scalar_function_get_signature(function, &signature, err));
    TRY(add_parameter(load, signature, (Parameter){.name = "arguments"},
                      DUCKDB_V2_FUNCTION_PARAMETER_KIND_POSITIONAL_VARIADIC));
    TRY(duckdb_v2_factory_create_type_from_text(load->factory, TEXT(returns), &type, err));
    TRY(duckdb_v2_function_signature_set_return_type(signature, type, err));
    TRY(duckdb_v2_scalar_function_set_property(function, DUCKDB_V2_FUNCTION_PROPERTY_NULL_HANDLING,
                                               DUCKDB_V2_FUNCTION_PROPERTY_NULL_HANDLING_SPECIAL, err));
    if (has_effects) {
        TRY(duckdb_v2_scalar_function_set_property(function, DUCKDB_V2_FUNCTION_PROPERTY_STABILITY,
                                                   DUCKDB_V2_FUNCTION_PROPERTY_STABILITY_VOLATILE, err));
    }
    TRY(duckdb_v2_scalar_function_set_user_data(
        function, &(duckdb_v2_opaque){.ptr = udf, .destroy = on_close}, err));
    TRY(duckdb_v2_scalar_function_set_exec_callback(function, call_udf, err));
    failed = duckdb_v2_extension_register_scalar_function(load->extension, function, err);
done:
    duckdb_v2_logical_type_destroy(&type);
    duckdb_v2_scalar_function_destroy(&function);
    return failed;
}

static bool add_macro(Load *load, const char *name, const char *summary, const char *body,
                      const Parameter *parameters, size_t count) {
    bool failed = true;
    Error err = load->err;
    duckdb_v2_function_signature_handle signature;
    duckdb_v2_function_docs_handle docs;
    duckdb_v2_macro_function_handle macro = NULL;

    TRY(duckdb_v2_macro_function_create(
        load->factory, DUCKDB_V2_MACRO_FUNCTION_TYPE_TABLE, &macro, err));
    TRY(duckdb_v2_macro_function_set_name(macro, TEXT(name), err));
    TRY(duckdb_v2_macro_function_set_body(macro, TEXT(body), err));
    TRY(duckdb_v2_macro_function_get_docs(macro, &docs, err));
    TRY(duckdb_v2_function_docs_set_description(docs, TEXT(summary), err));
    TRY(duckdb_v2_macro_function_get_signature(macro, &signature, err));
    for (size_t i = 0; i < count; i++) {
        TRY(add_parameter(load, signature, parameters[i], DUCKDB_V2_FUNCTION_PARAMETER_KIND_STANDARD));
    }
    failed = duckdb_v2_extension_register_macro_function(load->extension, macro, err);
done:
    duckdb_v2_macro_function_destroy(&macro);
    return failed;
}

// ---- Loading

// The client keeps its locale, its streams and its signals, and no PYTHON variable counts.
static bool initialize(void) {
    PyPreConfig preconfig;
    PYTHON(PyPreConfig_InitIsolatedConfig)(&preconfig);
    preconfig.utf8_mode = 1;
    if (PYTHON(PyStatus_Exception)(PYTHON(Py_PreInitialize)(&preconfig))) return false;

    PyConfig config;
    PYTHON(PyConfig_InitIsolatedConfig)(&config);
    config.isolated = 0;
    config.user_site_directory = USER_SITE;
    PyStatus status = PYTHON(PyConfig_SetBytesString)(&config, &config.executable, EXECUTABLE);
    if (!PYTHON(PyStatus_Exception)(status)) status = PYTHON(Py_InitializeFromConfig)(&config);
    PYTHON(PyConfig_Clear)(&config);
    if (PYTHON(PyStatus_Exception)(status)) return false;
    PYTHON(PyEval_SaveThread)();
    return true;
}

// Gives NULL if Python runs, or else why it does not.
static const char *start_python(void) {
    static bool is_broken;  // Python cannot be initialized a second time.
    if (is_broken) return GONE;
    if (libpython) return NULL;
    int (*is_running)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    if (is_running && is_running()) return TAKEN;
    if (access(EXECUTABLE, X_OK)) return GONE;
    // Python's own extension modules expect its symbols to be global.
    if (!(libpython = dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL))) return GONE;
    is_broken = !initialize();
    return is_broken ? GONE : NULL;
}

// ENTRY is Python source that calls loading.py with these addresses.
static bool declare_functions(Load *load) {
    char code[sizeof ENTRY + 200];
    snprintf(code, sizeof code, "%s\nenter(%p, %p, %p, %p, %p)", ENTRY,
             load, load->err, fail, add_udf, add_macro);
    PyGILState_STATE gil = PYTHON(PyGILState_Ensure)();
    bool failed = PYTHON(PyRun_SimpleStringFlags)(code, NULL);
    PYTHON(PyGILState_Release)(gil);
    return failed;
}

DUCKDB_EXTENSION_ENTRYPOINT(duckdb_v2_extension_handle extension, duckdb_v2_context_handle context,
                            Error err) {
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    Load load = {.extension = extension, .err = err};
    if (duckdb_v2_context_get_factory(context, &load.factory, err)) return;

    pthread_mutex_lock(&loading);
    // Importing `signal` takes over Ctrl-C if the client has no handler for it.
    struct sigaction on_ctrl_c;
    sigaction(SIGINT, NULL, &on_ctrl_c);
    const char *problem = start_python();
    if (!problem && declare_functions(&load)) problem = GONE;
    sigaction(SIGINT, &on_ctrl_c, NULL);
    pthread_mutex_unlock(&loading);
    if (problem) fail(err, problem);
}
