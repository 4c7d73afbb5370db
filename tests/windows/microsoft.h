/* Comes before each file that Clang compiles as Microsoft's compiler would.
 *
 * Microsoft's headers may not be passed on, so those of MinGW-w64 declare the C runtime. They need
 * __GNUC__, which is defined only while they are read. */
#define __GNUC__ 4
#define __GNUC_MINOR__ 2
#define __GNUC_STDC_INLINE__ 1
#define __declspec __declspec
#define __USE_MINGW_ANSI_STDIO 0
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <io.h>
#include <malloc.h>
#include <math.h>
#define _setjmp mingw_setjmp /* which Clang declares with fewer arguments */
#include <setjmp.h>
#undef _setjmp
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <wchar.h>
#undef __GNUC__
#undef __GNUC_MINOR__
#undef __declspec
#undef __forceinline

/* Clang defines these in any mode, and Microsoft's compiler in none. */
#undef __BYTE_ORDER__
#undef __SIZEOF_INT128__

#pragma clang diagnostic ignored "-Wlanguage-extension-token" /* __forceinline */
