/*
 * The files of gperftools. Only those from `google-pprof --raw` have names; the others are refused, with advice on
 * converting them.
 */
#pragma once
#include "formats/pprof/wire.h"
#include "model/profile.h"

bool gperftools_recognises(const uint8_t *data, size_t size);
prof_status gperftools_read(struct span whole, prof_profile *profile);
