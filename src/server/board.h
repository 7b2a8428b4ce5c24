/* board.h: the keys on a cluster's board, and the catalog's copy of what they hold. Any thread. */
#pragma once
#include "server/catalog.h"

#define BOARD_DEFINITION "definition/" /* NAME */
#define BOARD_MODULE "module/"         /* NAME/PART/PARTS */
#define BOARD_STATUS "status/"         /* ID/SHARE */
#define BOARD_ASK_LOGS "ask-logs/"     /* NAME */
#define BOARD_LOGS "logs/"             /* NODE/NAME */
#define BOARD_TRIGGER "trigger/"       /* NAME */

const char *board_status_key(uint64_t id, unsigned share, struct arena *arena);

void board_heard(void *catalog, struct str key, struct str value);
MUST_USE bool board_post_module(struct catalog *catalog, const char *module, struct str bytes,
                                struct error *err);
/* The map last heard under that key, or NULL. */
struct doc *board_read(struct catalog *catalog, const char *key, struct arena *arena);
void board_release(struct catalog *catalog);
