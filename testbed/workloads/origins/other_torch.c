/* A PyTorch that has the functions for observers, and makes nothing of the structure it is given. */

#include <stdio.h>

long add(void) __asm__("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
void list(void) __asm__("_ZN2at16getStepCallbacksENS_11RecordScopeE");
void take_away(long handle) __asm__("_ZN2at14removeCallbackEm");
void name(void) __asm__("_ZNK2at14RecordFunction4nameEv");
void is_async(void) __asm__("_ZNK2at14RecordFunction7isAsyncEv");

long add(void) {
    static long handles;
    return ++handles;
}
void list(void) {}
void take_away(long handle) { printf("removed %ld\n", handle); }
void name(void) {}
void is_async(void) {}
