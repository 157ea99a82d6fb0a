#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void by_new(void);
void by_new_kept(void);
void by_vector(void);

#ifdef __cplusplus
}
#endif
