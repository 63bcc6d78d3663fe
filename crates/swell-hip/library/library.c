// The stand-in for libamdhip64. It knows nothing of HIP: it sends each call's name and argument words to
// `swell exec`, and does what that asks of it until it hears the result. src/client.rs is the other end.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;

struct request {
    char name[128];
    word thread, words[16];
};

struct command {
    enum { RETURN, READ, WRITE, STRING, CALL, PRINT, ALLOCATE, MAP, MAP_PATH, UNMAP, EXIT } kind;
    word a, b, c, d;
};

// A callback runs with the lock held, and may call again.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int server = -1;
// Names what the parent of a forked process had registered.
static word inheritance;
static const char *current_call;

static void fail(const char *what) {
    fprintf(stderr, "error: %s: %s\n", current_call, what);
    fflush(NULL);
    _exit(1);
}

static void transfer(int is_sending, void *data, size_t size) {
    for (char *at = data, *end = at + size; at < end;) {
        ssize_t moved = is_sending ? send(server, at, end - at, MSG_NOSIGNAL) : recv(server, at, end - at, 0);
        if (moved > 0)
            at += moved;
        else if (moved < 0 && errno == EFAULT)
            fail("a pointer leads to memory that the program does not have");
        else if (moved == 0 || errno != EINTR)
            fail("`swell exec` has ended");
    }
}

static void answer(word value) { transfer(1, &value, sizeof value); }

static void send_request(const char *name, const word words[16]) {
    struct request request = {.thread = (word)pthread_self()};
    strncpy(request.name, name, sizeof request.name - 1);
    memcpy(request.words, words, sizeof request.words);
    transfer(1, &request, sizeof request);
}

static int is_hip_5(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size, (void)data;
    return strstr(library->dlpi_name, "libamdhip64.so.5") != NULL;
}

static void greet(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv("SWELL_EXEC_SOCKET");
    if (!path)
        fail("this libamdhip64 is swell's: run the program with `swell exec`");
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address))
        fail("`swell exec` does not answer");
    send_request("greet", (word[16]){inheritance, dl_iterate_phdr(is_hip_5, NULL)});
}

static void print(FILE *stream, size_t size) {
    char text[4096];
    for (size_t part; size; size -= part) {
        transfer(0, text, part = size < sizeof text ? size : sizeof text);
        fwrite(text, 1, part, stream);
    }
    fflush(stream);
}

// Maps a file that the server has open.
static word map(int process, int descriptor, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, descriptor);
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return address == MAP_FAILED ? 0 : (word)address;
}

static void map_path(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = lseek(file, 0, SEEK_END);
    void *address = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    answer(address == MAP_FAILED ? 0 : (word)address);
    answer(size);
}

static word obey(void) {
    for (;;) {
        struct command it;
        transfer(0, &it, sizeof it);
        switch (it.kind) {
        case RETURN: return it.a;
        case READ: transfer(1, (void *)it.a, it.b); break;
        case WRITE: transfer(0, (void *)it.a, it.b); break;
        case STRING: answer(strlen((char *)it.a)); break;
        case CALL:
            ((void (*)(word, word, word))it.a)(it.b, it.c, it.d);
            send_request("", (word[16]){0});
            break;
        case PRINT: print(it.a ? stderr : stdout, it.b); break;
        case ALLOCATE: answer((word)calloc(1, it.a)); break;
        case MAP: answer(map(it.a, it.b, it.c)); break;
        case MAP_PATH: map_path((char *)it.a); break;
        case UNMAP: munmap((void *)it.a, it.b); break;
        case EXIT: fflush(NULL), _exit(it.a);
        }
    }
}

static word forward(const char *name, const word words[16]) {
    int saved = errno;
    pthread_mutex_lock(&lock);
    current_call = name;
    if (server < 0)
        greet();
    send_request(name, words);
    // A large program registers thousands of kernels as it starts, and need not wait for each.
    word result = strcmp(name, "__hipRegisterFunction") ? obey() : 0;
    pthread_mutex_unlock(&lock);
    errno = saved;
    return result;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    if (server >= 0)
        inheritance = forward("fork", (word[16]){0});
}

static void in_parent(void) { pthread_mutex_unlock(&lock); }

static void in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    if (server >= 0)
        close(server);
    server = -1;
}

__attribute__((constructor)) static void start(void) { pthread_atfork(before_fork, in_parent, in_child); }

// Six registers and ten words of the stack hold the arguments of every call, so those of a shorter one are
// followed by whatever its caller has there.
#define FORWARD(name)                                                                                      \
    word name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,     \
              word l, word m, word n, word o, word p) {                                                    \
        return forward(#name, (word[16]){a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p});                 \
    }
#include "calls.h"
