// cases crowd | waits | paused MODULE | late | fork | counted | killed | kokkos

#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

template <int N> __global__ void numbered() {}

template <int N> static void *launch_many(void *) {
    char name[] = {'0' + N, 0};
    Range range(name);
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    for (int i = 0; i < 1000; i++) numbered<N><<<1, 64, 0, stream>>>();
    CHECK(hipStreamSynchronize(stream));
    return nullptr;
}

static void crowd() {
    pthread_t threads[3];
    void *(*bodies[])(void *) = {launch_many<0>, launch_many<1>, launch_many<2>};
    for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], nullptr, bodies[i], nullptr));
    for (pthread_t thread : threads) CHECK(pthread_join(thread, nullptr));
}

// Spread over a second, in which 100 ppm come to 100 microseconds.
static void waits() {
    for (int i = 0; i < 200; i++) {
        numbered<0><<<1, 64>>>();
        CHECK(hipDeviceSynchronize());
        usleep(5000);
    }
}

// All the code is loaded during a pause, and the last kernel is still running when one begins.
static void paused(const char *file) {
    hipModule_t module;
    hipFunction_t function;
    void *none = nullptr, *arguments[] = {&none};
    CHECK(hipModuleLoad(&module, file));
    CHECK(hipModuleGetFunction(&function, module, "from_module"));
    for (int round = 0; round < 2; round++) {
        numbered<0><<<1, 64>>>();
        roctxProfilerResume(0);
        CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
        numbered<1><<<1, 64>>>();
        roctxProfilerPause(0);
    }
    numbered<0><<<1, 64>>>();
}

static void fork_with_work_out() {
    numbered<0><<<1, 64>>>();
    int status;
    pid_t child = fork();
    if (!child) _exit(roctxRangePushA("child") + roctxRangePop());
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    numbered<1><<<1, 64>>>();
}

// Kernels of 10 and of 300 work-groups, which would run at the same time.
static void counted() {
    hipStream_t streams[2];
    for (auto &stream : streams) CHECK(hipStreamCreate(&stream));
    // ROCr uploads code with a kernel of its own, which a sample of the device would count.
    hipFuncAttributes attributes;
    CHECK(hipFuncGetAttributes(&attributes, (const void *)numbered<0>));
    roctxProfilerResume(0);
    for (int i = 0; i < 4; i++) {
        numbered<0><<<10, 64, 0, streams[0]>>>();
        numbered<1><<<300, 64, 0, streams[1]>>>();
    }
    CHECK(hipDeviceSynchronize());
}

// What Kokkos does with its tool for one labelled kernel.
static void kokkos() {
    void *tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW);
    bool settings[256] = {true};
    uint64_t id = 0;
    ((void (*)(uint32_t, bool *))dlsym(tool, "kokkosp_request_tool_settings"))(1, settings);
    EXPECT(!settings[0]);
    auto begin = (void (*)(const char *, uint32_t, uint64_t *))dlsym(tool, "kokkosp_begin_parallel_for");
    begin("axpy", 0, &id);
    numbered<0><<<1, 64>>>();
    ((void (*)(uint64_t))dlsym(tool, "kokkosp_end_parallel_for"))(id);
    numbered<1><<<1, 64>>>();
}

int main(int count, char **arguments) {
    auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
    if (is("crowd")) crowd();
    if (is("waits")) waits();
    if (is("paused")) paused(arguments[2]);
    if (is("fork")) fork_with_work_out();
    if (is("counted")) counted();
    if (is("killed")) counted(), raise(SIGKILL);
    if (is("kokkos")) kokkos();
    if (is("late")) {
        CHECK(hipFree(nullptr));
        atexit([] { numbered<1><<<1, 64>>>(); });
        numbered<0><<<1, 64>>>();
    }
}
