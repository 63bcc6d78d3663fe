// Two threads each compile a kernel, edit it, compile it again and run it on the emulator.
//
//     cc threads.c -I ../../include -L ../../target/release -lswell_capi -pthread
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <swell.h>

static const char KERNEL[] = "define amdgpu_kernel void @scale(ptr addrspace(1) %%p) {\n"
                             "  %%x = load i32, ptr addrspace(1) %%p\n"
                             "  %%y = mul i32 %%x, %d\n"
                             "  store i32 %%y, ptr addrspace(1) %%p\n"
                             "  ret void\n"
                             "}\n";

static SwellResult *checked(SwellResult *result) {
  const char *text;
  for (size_t index = 0; (text = swell_result_diagnostic(result, index, NULL, NULL)); index++)
    fprintf(stderr, "%s\n", text);
  if (swell_result_status(result) != SWELL_STATUS_OK)
    exit(1);
  return result;
}

// Multiplies the number by 3 and then by 4.
static void *work(void *number) {
  SwellSession *session = swell_session_new();
  swell_session_set_option(session, "mcpu", "gfx1100");
  for (int factor = 3; factor <= 4; factor++) {
    char ir[sizeof KERNEL];
    snprintf(ir, sizeof ir, KERNEL, factor);
    swell_session_clear_sources(session);
    swell_session_add_source(session, "scale.ll", (const uint8_t *)ir, strlen(ir), false);
    SwellResult *build = checked(swell_session_compile(session));

    size_t size;
    const uint8_t *code = swell_result_output(build, &size);
    SwellArgument argument = {SWELL_ARGUMENT_KIND_BUFFER, number, sizeof(int)};
    SwellLaunch launch = {"scale", {1, 1, 1}, {1, 1, 1}, .arguments = &argument, .argument_count = 1};
    swell_result_free(checked(swell_run(code, size, &launch)));
    swell_result_free(build);
  }
  swell_session_free(session);
  return NULL;
}

int main(void) {
  int numbers[2] = {1, 10};
  pthread_t threads[2];
  for (int index = 0; index < 2; index++)
    pthread_create(&threads[index], NULL, work, &numbers[index]);
  for (int index = 0; index < 2; index++)
    pthread_join(threads[index], NULL);
  printf("%d %d\n", numbers[0], numbers[1]);
}
