/* Samples a Python process's CPU time, to see how much of it only one thread can do at a time.
 * The profiling timer's signal goes to the thread that is running. cores.py loads this file. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

int PyGILState_Check(void); /* the interpreter provides it */

enum { CALLER, GIL, PARALLEL, KINDS };
enum { MICROSECONDS_APART = 1000 };

atomic_long samples[KINDS];
static pthread_t caller;

static void sample(int number) {
    (void)number;
    if (pthread_equal(pthread_self(), caller)) {
        samples[CALLER]++;
    } else {
        samples[PyGILState_Check() ? GIL : PARALLEL]++;
    }
}

void start(void) {
    caller = pthread_self();
    struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
    sigaction(SIGPROF, &action, 0);
    struct itimerval timer = {{0, MICROSECONDS_APART}, {0, MICROSECONDS_APART}};
    setitimer(ITIMER_PROF, &timer, 0);
}

void stop(void) {
    struct itimerval never = {{0, 0}, {0, 0}};
    setitimer(ITIMER_PROF, &never, 0);
}
