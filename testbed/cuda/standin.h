// What a workload can do on the stand-in, each through the CUDA call of the same meaning.
#include <stddef.h>

// A kernel that does not finish goes on until `synchronize`.
void launch(const char *name, int finishes);
// As when the queue is full.
void launch_slowly(const char *name, void (*meanwhile)(void));
void launch_beside_capture(const char *name);
void fail_to_launch(const char *name);
void launch_graph(const char *name, int nodes);
void allocate(size_t bytes);
void upload(size_t bytes);
void set_memory(size_t bytes);
void fail_to_allocate(size_t bytes);
// Makes what was captured the first nodes of the graph that `launch_graph` launches.
void instantiate(void);
void synchronize(void);
void get_device(void);
void profile(int on);
void capture(int on);
// From now on, activity records go to another profiler.
void take_over(void);
// From now on, this thread's work has no records, and its driver calls no callbacks.
void lose_thread(void);
void wait_for_flushes(int count);
int kernels_are_recorded(void);
int launches_are_hooked(void);
// As a flush does.
void close_buffer(void);
int has_open_buffer(void);
// The next counted kernel comes with another, of which no callback tells.
void add_stowaway(void);
int counters_are_in_use(void);
int samples_were_decoded(int times);
