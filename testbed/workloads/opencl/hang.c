/* Finishes five kernels, then waits for three that can never start. */

#include "setup.h"

int main(void) {
    set_up_on(0);
    cl_kernel add = kernel_on("add", buffer_of(BYTES)), slow = kernel_on("slow", buffer_of(BYTES));
    launch(queue, add, 5);
    OK(clFinish(queue));

    roctxRangePushA("step");
    cl_event never = clCreateUserEvent(context, NULL);
    OK(clEnqueueBarrierWithWaitList(queue, 1, &never, NULL));
    launch(queue, slow, 2);
    launch(queue, add, 1);
    puts("launched"), fflush(stdout);
    OK(clFinish(queue));
}
