/* Launches a converted kernel in the original's place. See docs/reference/runtime.md. */
#ifndef RESASS_RUNTIME_RESASS_H
#define RESASS_RUNTIME_RESASS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ResassStatus {
  RESASS_OK = 0,
  /* A null pointer, an entry that doesn't exist, or parameters of the wrong size. */
  RESASS_BAD_ARGUMENT = 1,
  /* The cubin or its sidecar is missing or damaged, or they don't belong together. */
  RESASS_BAD_FILE = 2,
  /* The converted kernel doesn't cover this launch. Nothing ran: launch the original. */
  RESASS_REFUSED = 3,
  /* The CUDA driver is missing, too old, or returned an error. */
  RESASS_DRIVER_ERROR = 4,
  RESASS_OUT_OF_MEMORY = 5
} ResassStatus;

/* A converted kernel, loaded for one device. Any number of threads may use it at once. */
typedef struct ResassKernel ResassKernel;

/* A launch as the original kernel would get it from cuLaunchKernel: one without clusters. */
typedef struct ResassLaunch {
  unsigned grid[3];
  unsigned block[3];
  /* All the original's parameters as one block, read before the call returns. */
  const void *params;
  size_t paramBytes;
  /* A CUstream or cudaStream_t. Null is the legacy default stream. */
  struct CUstream_st *stream;
} ResassLaunch;

/* Reads `cubinPath` and `cubinPath`.launch.json, checks that they belong together, and loads the
   kernel for the device of the calling thread's current context. It outlasts that context. On
   failure `*kernel` is null. */
ResassStatus resass_load(const char *cubinPath, ResassKernel **kernel);

/* The kernel's launches must have ended, and graphs that hold them must not run again.
   Null is allowed. */
void resass_unload(ResassKernel *kernel);

/* Checks the guards, picks an entry point and enqueues it. A context of the kernel's device must
   be current. It neither allocates nor synchronizes, and stream capture records one plain node. */
ResassStatus resass_launch(const ResassKernel *kernel, const ResassLaunch *launch);

/* The same with a given entry point, for tests and tuning. The guards still apply. */
ResassStatus resass_launch_entry(const ResassKernel *kernel, const ResassLaunch *launch,
                                 unsigned entry);

/* Does what resass_launch does short of launching, and gives the entry point it would use. */
ResassStatus resass_select_entry(const ResassKernel *kernel, const ResassLaunch *launch,
                                 unsigned *entry);

/* Why the calling thread's last failed call failed. It is valid until the thread's next failure. */
const char *resass_last_error(void);

/* If that call returned RESASS_REFUSED, the name of the guard. Otherwise it is empty. */
const char *resass_failed_guard(void);

/* What the sidecar says. Strings last until the kernel is unloaded. A null kernel, or an entry
   that doesn't exist, gives null or zero. */
unsigned resass_entry_count(const ResassKernel *kernel);
const char *resass_entry_symbol(const ResassKernel *kernel, unsigned entry);
const char *resass_original_symbol(const ResassKernel *kernel);
const char *resass_original_image_sha256(const ResassKernel *kernel);
const char *resass_original_code_sha256(const ResassKernel *kernel);
size_t resass_original_param_bytes(const ResassKernel *kernel);

/* The expressions of a sidecar or a receipt, in the language of docs/reference/sidecar.md. These
   need no driver. Any number of threads may evaluate at once, but not while one parses. */
typedef struct ResassExpressions ResassExpressions;

/* The offsets at which an expression reads the parameters. */
enum { RESASS_MOST_READS = 4096 };
typedef struct ResassReads {
  unsigned count;
  unsigned offsets[RESASS_MOST_READS];
} ResassReads;

/* `definitions` are the file's `values`. Bad text is RESASS_BAD_ARGUMENT, here and below. */
ResassStatus resass_new_expressions(const char *const *definitions, size_t count,
                                    ResassExpressions **expressions);
/* Null is allowed. */
void resass_free_expressions(ResassExpressions *expressions);
/* Adds an expression, and gives its number. */
ResassStatus resass_parse_expression(ResassExpressions *expressions, const char *text,
                                     unsigned *expression);
/* What it may read in any launch. Without `withConditions`, not what only its conditions read. */
ResassStatus resass_list_reads(const ResassExpressions *expressions, unsigned expression,
                               int withConditions, ResassReads *reads);
/* Gives the signed value, or 0 or 1 for a condition, and RESASS_REFUSED if it is undefined. In both
   cases `reads` are those that decide this, in an order in which each is needed whatever the later
   ones hold. So a caller can choose parameters one by one. */
ResassStatus resass_evaluate(const ResassExpressions *expressions, unsigned expression,
                             const ResassLaunch *launch, unsigned smCount, int64_t *value,
                             ResassReads *reads);
/* Gives the values of `count` expressions, and for each whether it is defined, in the time of one.
 */
ResassStatus resass_evaluate_all(const ResassExpressions *expressions, const unsigned *numbers,
                                 size_t count, const ResassLaunch *launch, unsigned smCount,
                                 int64_t *values, unsigned char *defined);

/* The accuracy rule, which docs/reference/accuracy.md states. Errors and limits are L2 distances,
   and a norm is that of one row of `width` elements. These need no driver. */
typedef enum ResassElement { RESASS_F16 = 0, RESASS_BF16 = 1, RESASS_F32 = 2 } ResassElement;

/* How far from float64 some rows of an output may be. `rowRounding` is the largest among them. */
double resass_output_limit(double originalError, double rowRounding);
/* What rounding may do to a single row by chance. */
double resass_row_rounding(ResassElement element, double norm, double width, double largestScore);
/* How far from `exact` a log-sum-exp may be. */
double resass_logsum_limit(ResassElement element, double exact, double originalError);
/* How far from the original's a row may be, for a test that has no float64. */
double resass_row_limit(ResassElement element, double norm, double width);
/* The relative error beyond which, on ordinary data, the launch or the reference is wrong. */
double resass_plausible_error(ResassElement element);

#ifdef __cplusplus
}
#endif

#endif
