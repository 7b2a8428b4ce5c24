/* scan_all.h: every scanner, as the initialiser of a struct scanners. */
#pragma once
#include "format/scan_csv.h"
#include "format/scan_decimals.h"
#include "format/scan_layout.h"
#include "format/scan_objects.h"

#define ALL_SCANNERS                                                                               \
    {                                                                                              \
        .find_all = find_all, .count = count_bytes, .utf8_valid = check_utf8,                      \
        .match_layout = match_layout, .scan_objects = scan_objects, .index_csv = index_csv,        \
        .frame_csv = frame_csv, .read_cells = read_cells, .read_decimals = read_decimals,          \
    }
