/*
 * What the compiler calls to run a cleanup while the stack is unwound. Linking libgcc_s would add its names to a C
 * program's. It is loaded anyway by the time that anything throws or is cancelled, so it is looked up then.
 */
#include <unwind.h>

#include "interpose/interpose.h"

#define PRIVATE __attribute__((visibility("hidden")))

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                        struct _Unwind_Exception *exception, struct _Unwind_Context *context);

PRIVATE personality __gcc_personality_v0;

_Unwind_Reason_Code __gcc_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                         struct _Unwind_Exception *exception, struct _Unwind_Context *context)
{
    personality *real = (personality *)find_definition("__gcc_personality_v0").address;
    return real ? real(version, actions, kind, exception, context) : _URC_CONTINUE_UNWIND;
}

/* Its declaration in the header is public. */
__asm__(".hidden _Unwind_Resume");

void _Unwind_Resume(struct _Unwind_Exception *exception)
{
    ((__typeof__(_Unwind_Resume) *)find_definition("_Unwind_Resume").address)(exception);
    __builtin_unreachable();
}
