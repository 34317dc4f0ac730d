/* Tables of what tells a recording's parts apart, and of what was added to it. Each borrows from the experiment. */
#pragma once

#include "experiment/experiment.h"
#include "views/document.h"

void add_marks_table(const struct experiment *experiment, size_t limit, struct document *document);
void add_pauses_table(const struct experiment *experiment, size_t limit, struct document *document);
void add_labels_table(const struct experiment *experiment, size_t limit, struct document *document);
void add_notes_table(const struct experiment *experiment, size_t limit, struct document *document);
void add_archive_table(const struct experiment *experiment, size_t limit, struct document *document);
