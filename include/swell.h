#ifndef SWELL_H
#define SWELL_H

/* Generated from crates/swell-capi by cbindgen. */

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

typedef enum SwellStatus {
  SWELL_STATUS_OK = 0,
  // The IR is wrong or cannot be compiled, or a kernel faults.
  SWELL_STATUS_BAD_INPUT = 1,
  // The options make no sense.
  SWELL_STATUS_BAD_USAGE = 2,
  SWELL_STATUS_CANCELLED = 3,
  // A bug in swell. The session stays usable.
  SWELL_STATUS_INTERNAL = 101,
} SwellStatus;

typedef enum SwellArgumentKind {
  // A pointer to global memory. The kernel gets a copy, and the bytes that it changes are written back.
  SWELL_ARGUMENT_KIND_BUFFER = 0,
  // A scalar or a struct.
  SWELL_ARGUMENT_KIND_VALUE = 1,
  // An OpenCL `__local` pointer to `size` bytes. `data` is not read.
  SWELL_ARGUMENT_KIND_LOCAL = 2,
  // No argument, but writable memory that the kernel may reach in place, at the caller's own address.
  SWELL_ARGUMENT_KIND_MAPPED = 3,
} SwellArgumentKind;

// The outcome of one build or run. It does not depend on its session.
typedef struct SwellResult SwellResult;

// Remembers its last build, and compiles again only what an edit has touched.
//
// Any thread may use it. Its builds take turns; separate sessions run in parallel.
typedef struct SwellSession SwellSession;

typedef struct SwellArgument {
  enum SwellArgumentKind kind;
  uint8_t *data;
  size_t size;
} SwellArgument;

typedef struct SwellLaunch {
  const char *kernel;
  // In workgroups.
  uint32_t grid[3];
  // In work-items.
  uint32_t block[3];
  uint32_t dynamic_lds_bytes;
  // The explicit arguments, in order.
  const struct SwellArgument *arguments;
  size_t argument_count;
  // Stops a kernel that has not ended by then. 0 stands for the default of `swell run`.
  uint64_t max_instructions;
} SwellLaunch;

// What few runs need. Zeros are the defaults.
typedef struct SwellRunOptions {
  // What OpenCL adds to each global id.
  uint64_t global_offset[3];
  // What OpenCL's `get_work_dim` gives. 0 stands for as many as the launch uses.
  uint16_t dimensions;
  // Makes all workgroups resident at once, so that they can wait for each other.
  bool is_cooperative;
  // For `swell_run_stop` to set.
  bool is_stopped;
} SwellRunOptions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version and a hash of its sources, such as "0.1.0+5f2c9d01a7e3b864". It suits cache keys.
const char *swell_version(void);

// Runs the `swell` command and gives its exit status. It may end the process, and is called at most once.
//
// # Safety
// `program`, the file that starts the command again, is a string. `argv` has `argc` strings.
uint8_t swell_main(const char *program, size_t argc, const char *const *argv);

// Compiles one module of text or bitcode to a code object, with the default options.
//
// # Safety
// `mcpu` is a string, or null if the IR names the GPU. `data` has `size` bytes.
struct SwellResult *swell_compile(const char *mcpu, const uint8_t *data, size_t size);

// Assembles text, such as `emit` = "asm" gives, and links it into a code object.
//
// # Safety
// `mcpu` and `assembly` are strings.
struct SwellResult *swell_assemble(const char *mcpu, const char *assembly);

struct SwellSession *swell_session_new(void);

// Accepts null. No other call on the session may be running.
void swell_session_free(struct SwellSession *session);

// Sets "mcpu", "mattr", "O", "emit" or "j" to a value that the flag of `swell build` takes. Returns false,
// changing nothing, for any other name or value. A changed option makes the next build a clean one.
//
// # Safety
// `name` and `value` are strings.
bool swell_session_set_option(const struct SwellSession *session, const char *name, const char *value);

// Copies in a module of text or bitcode. Of a library, only what the other sources use is linked.
//
// # Safety
// `name`, which diagnostics use, is a string. `data` has `size` bytes.
void swell_session_add_source(const struct SwellSession *session,
                              const char *name,
                              const uint8_t *data,
                              size_t size,
                              bool is_library);

// Drops the sources, so that edited ones can be added. What was compiled is remembered.
void swell_session_clear_sources(const struct SwellSession *session);

// Links and compiles the sources, in the daemon if `SWELL_DAEMON` names one that answers.
struct SwellResult *swell_session_compile(const struct SwellSession *session);

// Asks the build that another thread is running, if any, to end soon.
void swell_session_cancel(const struct SwellSession *session);

// Accepts null.
void swell_result_free(struct SwellResult *result);

enum SwellStatus swell_result_status(const struct SwellResult *result);

// The output, which lives as long as the result. It is empty unless the build succeeded.
const uint8_t *swell_result_output(const struct SwellResult *result, size_t *size);

// A diagnostic as a terminal shows it, or null past the last one. It lives as long as the result.
// `line` and `column` may be null; they count from 1, and are 0 where there is no place.
const char *swell_result_diagnostic(const struct SwellResult *result,
                                    size_t index,
                                    size_t *line,
                                    size_t *column);

// Runs a kernel of a code object on the emulator. The result has no output; a fault is its diagnostic.
// What the kernel prints goes to standard output and standard error.
//
// # Safety
// `code` has `size` bytes. The launch's pointers are valid, and its buffers writable.
struct SwellResult *swell_run(const uint8_t *code, size_t size, const struct SwellLaunch *launch);

// As `swell_run`, with options.
//
// # Safety
// As for `swell_run`. `options` is valid.
struct SwellResult *swell_run_with(const uint8_t *code,
                                   size_t size,
                                   const struct SwellLaunch *launch,
                                   struct SwellRunOptions *options);

// Asks the run that another thread makes with `options` to end soon.
//
// # Safety
// `options` is valid.
void swell_run_stop(struct SwellRunOptions *options);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SWELL_H */
