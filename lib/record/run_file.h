/* The run file, once its JSON is parsed. */
#ifndef P2PB_RECORD_RUN_FILE_H
#define P2PB_RECORD_RUN_FILE_H

#include <json-c/json.h>
#include <p2pbench/run.h>

#define P2PB_RUN_FORMAT "p2pbench-run"

/* Whether the document claims to be a run file, of any version. */
bool p2pb_is_run_document(json_object *document);

p2pb_run *p2pb_run_from_json(json_object *document, const char *name, p2pb_error *error);

#endif
