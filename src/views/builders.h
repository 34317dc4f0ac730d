/* The builders of the views that view.c lists. */
#pragma once

#include "views/view.h"

struct error *build_functions(const struct view_request *request, struct document *document);
struct error *build_objects(const struct view_request *request, struct document *document);
struct error *build_tree(const struct view_request *request, struct document *document);
struct error *build_callers(const struct view_request *request, struct document *document);
struct error *build_threads(const struct view_request *request, struct document *document);
struct error *build_processes(const struct view_request *request, struct document *document);
struct error *build_heap(const struct view_request *request, struct document *document);
struct error *build_leaks(const struct view_request *request, struct document *document);
struct error *build_resources(const struct view_request *request, struct document *document);
struct error *build_locks(const struct view_request *request, struct document *document);
struct error *build_deadlocks(const struct view_request *request, struct document *document);
struct error *build_calls(const struct view_request *request, struct document *document);

/* Adds a view's one table. */
struct table *view_add_table(const struct view_request *request, struct document *document,
                             const struct table_column *columns);
