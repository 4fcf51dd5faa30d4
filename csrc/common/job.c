#include "common/job.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };

void *tf_allocate(tf_job *job, size_t count, size_t size) {
    const size_t header = sizeof(void *) + ALIGNMENT;
    void **block = count <= (SIZE_MAX - header) / size ? calloc(1, header + count * size) : NULL;
    if (!block) {
        tf_fail(job, TF_NO_MEMORY);
        return NULL;
    }
    *block = job->blocks;
    job->blocks = block;
    char *const start = (char *)(block + 1);
    return start + (ALIGNMENT - (uintptr_t)start % ALIGNMENT) % ALIGNMENT;
}

tf_status tf_job_end(tf_job *job) {
    while (job->blocks) {
        void **block = job->blocks;
        job->blocks = *block;
        free(block);
    }
    return job->status;
}
