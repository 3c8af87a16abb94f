// Does one thing that a shell cannot, and exits 0 if the system allowed it.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

static int become_daemon(const char *pid_file) {
    signal(SIGTERM, SIG_IGN);
    if (fork() || setsid() < 0 || fork()) _exit(0);
    dprintf(creat(pid_file, 0600), "%d\n", getpid());
    return sleep(300);
}

// Runs a command on a host that lacks something.
static int exec_without(const char *what, char **command) {
    int call = SYS_clone, flags = CLONE_NEWUSER, error = EPERM;
    if (!strcmp(what, "landlock")) call = SYS_landlock_create_ruleset, flags = 0, error = ENOSYS;
    if (!strcmp(what, "mounts")) call = SYS_mount_setattr, flags = 0;
    if (!strcmp(what, "getfd")) call = SYS_pidfd_getfd, flags = 0;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {7, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return -1;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return -1;
    return execv(command[0], command);
}

static long own_broker(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {1, &allow};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

// Listens, prints the port and the interface that it is tied to, and accepts for ever.
static int serve(int family, void *address, socklen_t size) {
    char device[32] = "";
    socklen_t device_size = sizeof device;
    int fd = socket(family, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, address, size) || listen(fd, 4096)) return -1;
    getsockname(fd, address, &size);
    getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, &device_size);
    dprintf(1, "%d %s\n", ntohs(((struct sockaddr_in *)address)->sin_port), device);
    for (;;) close(accept(fd, 0, 0));
}

static struct sockaddr_in contested;
static int contested_ports[2];

static void *connect_often(void *connected) {
    for (int round = 0; round < 300; round++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        *(int *)connected += !connect(fd, (struct sockaddr *)&contested, sizeof contested);
        close(fd);
    }
    _exit(!*(int *)connected);
}

// One thread connects while another keeps switching the address between two ports.
static int race(struct sockaddr_in address, int other_port) {
    static int connected;
    pthread_t thread;
    contested = address;
    contested_ports[0] = address.sin_port, contested_ports[1] = htons(other_port);
    if (pthread_create(&thread, 0, connect_often, &connected)) return -1;
    for (unsigned turn = 0;; turn++, usleep(20)) {
        *(volatile in_port_t *)&contested.sin_port = contested_ports[turn % 2];
    }
}

// Opens both ends of a new terminal, as openpty does, and returns the program's end.
static int new_terminal(void) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0 || unlockpt(master)) return -1;
    return ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
}

static int type_into_own_terminal(void) {
    int status, fd = new_terminal();
    if (fd < 0) return -1;
    if (!fork()) _exit(setsid() < 0 || ioctl(fd, TIOCSCTTY, 0) || ioctl(fd, TIOCSTI, "x") ? errno : 0);
    wait(&status);
    return (errno = WEXITSTATUS(status)) ? -1 : 0;
}

// Reserves and uses this many MiB, shares them among some forks, and waits.
static int hold(size_t reserved, size_t used, int forks, int milliseconds) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *memory = mmap(0, reserved << 20, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) return -1;
    memset(memory, 1, used << 20);
    while (forks-- && fork()) {}
    return usleep(milliseconds * 1000);
}

static long attempt(char **argv) {
    const char *word = argv[2] ? argv[2] : "";
    int number = atoi(word), pair[2], fd;
    char zeroes[256] = {0};
    struct sockaddr_un path = {AF_UNIX};
    strncpy(path.sun_path, word, sizeof path.sun_path - 1);
    if (*word == '@') path.sun_path[0] = 0;
    socklen_t path_size = offsetof(struct sockaddr_un, sun_path) + strlen(word);
    struct sockaddr_in port = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};

    if (IS("daemon")) return become_daemon(word);
    if (IS("without")) return exec_without(word, argv + 3);
    if (IS("landlock-scopes")) return syscall(SYS_landlock_create_ruleset, 0, 0, 1) < 6 ? -1 : 0;
    if (IS("truncate")) return truncate(word, 0);
    if (IS("open-to-truncate")) return open(word, O_RDONLY | O_TRUNC);
    if (IS("open-terminal")) return open(word, O_RDONLY | O_NOCTTY);
    if (IS("socket")) return socket(number, atoi(argv[3]), atoi(argv[4]));
    if (IS("io-uring")) return syscall(SYS_io_uring_setup, 1, zeroes);
    if (IS("keyring")) return syscall(SYS_add_key, "user", "probe", "x", 1, -1);
    if (IS("trace")) return ptrace(PTRACE_SEIZE, number, 0, 0);
    if (IS("signal-thread")) return syscall(SYS_tgkill, number, number, 0);
    if (IS("signal-queue")) return sigqueue(number, 0, (union sigval){0});
    if (IS("signal-pidfd")) {
        if ((fd = syscall(SYS_pidfd_open, number, 0)) < 0) return -1;
        return syscall(SYS_pidfd_send_signal, fd, 0, 0, 0);
    }
    if (IS("signal-on-io")) return pipe(pair) ? -1 : fcntl(pair[0], F_SETSIG, SIGKILL);
    if (IS("limit")) return prlimit(number, RLIMIT_CORE, (struct rlimit *)zeroes, 0);
    if (IS("make-segment")) return (fd = shmget(IPC_PRIVATE, 1, 0600)) < 0 ? -1 : printf("%d", fd);
    if (IS("attach-segment")) return (long)shmat(number, 0, 0);
    if (IS("remove-segment")) return shmctl(number, IPC_RMID, 0);
    if (IS("hold")) return hold(number, atoi(argv[3]), atoi(argv[4]), atoi(argv[5]));
    if (IS("terminal")) return (fd = new_terminal()) < 0 || !isatty(fd) ? -1 : 0;
    if (IS("type")) return type_into_own_terminal();
    if (IS("own-broker")) return own_broker();
    if (IS("unshare")) return unshare(CLONE_NEWUSER);
    if (IS("unshare-mounts")) return unshare(CLONE_NEWNS);
    if (IS("copy-mount")) return syscall(SYS_open_tree, AT_FDCWD, ".", 1);
    if (IS("clone")) return syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    if (IS("clone3")) return syscall(SYS_clone3, (long[8]){CLONE_NEWUSER, [4] = SIGCHLD}, 64);
    if (IS("chroot")) return chroot(".");
    if (IS("userfaultfd")) return syscall(SYS_userfaultfd, 1);
    if (IS("bpf")) return syscall(SYS_bpf, 0, (int[4]){2, 4, 4, 1}, 16);
    if (IS("perf")) {
        struct perf_event_attr clock = {PERF_TYPE_SOFTWARE, sizeof clock, .exclude_kernel = 1};
        return syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
    }
    if (IS("serve-unix")) return serve(AF_UNIX, &path, path_size);
    if (IS("serve-tcp")) return serve(AF_INET, &port, sizeof port);
    if (IS("serve-beside")) {
        port.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
        return serve(AF_INET, &port, sizeof port);
    }
    if (IS("share-port")) {
        if ((fd = socket(AF_INET, SOCK_STREAM, 0)) < 0) return -1;
        setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
        return bind(fd, (struct sockaddr *)&port, sizeof port) || listen(fd, 1) ? -1 : 0;
    }
    if (IS("serve-anywhere")) return serve(AF_INET, &(struct sockaddr_in){AF_INET}, sizeof port);
    if (IS("race")) return race(port, atoi(argv[3]));
    if (IS("mptcp")) {
        if ((fd = socket(AF_INET, SOCK_STREAM, 262)) < 0) return -1;
        return connect(fd, (struct sockaddr *)&port, sizeof port);
    }
    if (IS("fast-open")) {
        if ((fd = socket(AF_INET, SOCK_STREAM, 0)) < 0) return -1;
        return sendto(fd, "x", 1, MSG_FASTOPEN, (struct sockaddr *)&port, sizeof port);
    }
    if (IS("mapped")) {
        struct sockaddr_in6 mapped = {AF_INET6, port.sin_port};
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
        if ((fd = socket(AF_INET6, SOCK_STREAM, 0)) < 0) return -1;
        return connect(fd, (struct sockaddr *)&mapped, sizeof mapped);
    }
    if (IS("tcp") || IS("udp")) {
        if ((fd = socket(AF_INET, IS("tcp") ? SOCK_STREAM : SOCK_DGRAM, 0)) < 0) return -1;
        if (connect(fd, (struct sockaddr *)&port, sizeof port)) return -1;
        if (IS("tcp")) return 0;
        // The second write fails if nobody got the first.
        return write(fd, "x", 1) < 0 || usleep(10000) ? -1 : write(fd, "x", 1);
    }
    if (IS("unix")) {
        if ((fd = socket(AF_UNIX, SOCK_STREAM, 0)) < 0) return -1;
        return connect(fd, (struct sockaddr *)&path, path_size);
    }
    if (IS("send-from-pair")) {
        if (socketpair(AF_UNIX, atoi(argv[3]) | SOCK_CLOEXEC, 0, pair)) return -1;
        return sendto(pair[0], "x", 1, 0, (struct sockaddr *)&path, sizeof path);
    }
    if (IS("pair")) {
        if (socketpair(AF_UNIX, number, 0, pair) || write(pair[0], "x", 1) != 1) return -1;
        return read(pair[1], zeroes, 1);
    }
    errno = EINVAL;
    return -1;
}

int main(int argc, char **argv) {
    if (argc > 1 && attempt(argv) >= 0) return 0;
    perror("probe");
    return 1;
}
