/* usage: faults RULE planted|mended
 * Twelve steps that have the fault which the finding of that name is about, or have it mended. */

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "setup.h"

enum { STEPS = 12, LARGE = 8 << 20, ROUNDS = 4000000, VALUES = 1000 };

static cl_kernel churn;
static cl_mem data;
static char on_host[LARGE];

/* Shares so many rounds of arithmetic among the groups. */
static void compute(int rounds, size_t groups) {
    size_t one = 1;
    rounds /= groups;
    OK(clSetKernelArg(churn, 0, sizeof data, &data));
    OK(clSetKernelArg(churn, 1, sizeof rounds, &rounds));
    OK(clEnqueueNDRangeKernel(queue, churn, 1, NULL, &groups, &one, NO_EVENTS));
    OK(clFlush(queue));
}

static long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* What a framework does between two launches. */
static void dispatch(void) {
    for (long start = now_us(); now_us() - start < 50;) {}
}

static void upload(size_t offset, size_t bytes) {
    OK(clEnqueueWriteBuffer(queue, data, CL_FALSE, offset, bytes, on_host, NO_EVENTS));
}

static void step(const char *rule, int planted) {
    if (!strcmp(rule, "launch_bound")) {
        for (int i = 0; planted && i < 20; i++) dispatch(), compute(1000, 4);
        if (!planted) dispatch(), compute(ROUNDS, 4);
    } else if (!strcmp(rule, "synchronisation")) {
        compute(ROUNDS, 4);
        if (planted) OK(clFinish(queue));
        usleep(2000);
    } else if (!strcmp(rule, "host_work")) {
        usleep(planted ? 20000 : 200);
        compute(ROUNDS / 4, 4);
    } else if (!strcmp(rule, "tiny_copies")) {
        for (int i = 0; planted && i < VALUES; i++) upload(4 * i, 4);
        if (!planted) upload(0, 4 * VALUES);
        compute(ROUNDS / 40, 4);
    } else if (!strcmp(rule, "allocation_in_loop")) {
        if (planted) {
            OK(clReleaseMemObject(data));
            CHECK(data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, LARGE, on_host, NULL));
        }
        compute(ROUNDS / 10, 4);
        OK(clFinish(queue));
    } else {
        CHECK(!strcmp(rule, "small_grid"));
        compute(ROUNDS, planted ? 1 : 4);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && roctxRangePushA);
    const char *source =
        "kernel void churn(global int *x, int rounds) {\n"
        "    int value = x[get_global_id(0)];\n"
        "    for (int i = 0; i < rounds; i++) value = value * 3 + (value >> 7);\n"
        "    x[get_global_id(0)] = value;\n"
        "}\n";
    roctxRangePushA("set up");
    set_up_on(0);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    churn = kernel_on("churn", data = buffer_of(LARGE));
    compute(4, 4);
    OK(clFinish(queue));
    roctxRangePop();

    /* These copies are so short that a busy machine's delays to the host would outweigh them. So
     * the device starts only when all are enqueued. */
    cl_event gate = clCreateUserEvent(context, NULL);
    if (!strcmp(argv[1], "tiny_copies")) OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    for (int i = 0; i < STEPS; i++) {
        roctxRangePushA("step");
        step(argv[1], !strcmp(argv[2], "planted"));
        roctxRangePop();
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
}
