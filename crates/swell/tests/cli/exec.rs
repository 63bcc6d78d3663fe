//! `swell exec`, on programs in C that load a code object themselves.

use super::*;

/// Builds `./program`, whose `main` runs `body` with the kernel of `k.ll` as `k` and four bytes of the device at `p`.
fn program(body: &str) -> Folder {
    let folder = Folder::new();
    let start = r#"
        #include <stdio.h>
        #include <stdlib.h>
        int hipModuleLoad(void **, char *), hipModuleGetFunction(void **, void *, char *), hipMalloc(void **, long);
        int hipMemcpyDtoH(void *, void *, long), hipFree(void *), hipIpcGetMemHandle(void *, void *);
        int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
        char *hipGetErrorName(int);
        void *module, *k, *p, *arguments[] = {&p};
        int launch(void) { return hipModuleLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0); }
        int main(int count, char **words) {
            if (hipModuleLoad(&module, "k.hsaco") || hipModuleGetFunction(&k, module, "k") || hipMalloc(&p, 4))
                return 99;"#;
    folder.write("program.c", &format!("{start}\n{body}\n}}\n"));
    assert_eq!(folder.run(BUILD) + &folder.run("exec --write-library libamdhip64.so"), "exit 0\nexit 0\n");
    let mut compiler = Command::new("cc");
    compiler.current_dir(&folder.0).args(["program.c", "-o", "program", "-L.", "-lamdhip64"]);
    assert!(compiler.status().unwrap().success());
    folder
}

#[test]
fn a_program_keeps_its_arguments_and_its_status() {
    let folder = program("int x; launch(); hipMemcpyDtoH(&x, p, 4); puts(words[1]); return 40 + x;");
    assert_eq!(folder.run("exec --mcpu gfx1100 ./program -seed"), "-seed\nexit 41\n");
    assert_eq!(folder.run("exec env ./program --mcpu"), "--mcpu\nexit 41\n");
    expect![[r#"
        warning: hipModuleLoad returns hipErrorNoBinaryForGpu: the code is for gfx1100, and the emulated GPU is gfx942; --mcpu chooses it
        exit 99
        error: cannot run `./missing`: No such file or directory (os error 2)
        exit 1
    "#]]
    .assert_eq(&(folder.run("exec --mcpu gfx942 ./program") + &folder.run("exec ./missing")));
}

#[test]
fn a_fault_fails_a_program_that_checks_nothing() {
    let folder = program("hipFree(p); puts(hipGetErrorName(launch()));");
    let (ended, continued) = (folder.run("exec ./program"), folder.run("exec --keep-going ./program"));
    assert!(ended.starts_with("error: kernel `k` faults") && ended.contains("is in no buffer"), "{ended}");
    assert_eq!(continued, ended.replace("exit 1", "hipErrorLaunchFailure\nexit 1"));
}

#[test]
fn a_missing_call_is_named_once() {
    let folder =
        program("hipIpcGetMemHandle(0, p); printf(\"%d\\n\", hipIpcGetMemHandle(0, p)); fflush(0); abort();");
    let output = folder.run("exec ./program").replace(" (core dumped)", "");
    expect![[r#"
        warning: hipIpcGetMemHandle returns hipErrorNotSupported: swell does not have this call
        error: `./program` ended with signal: 6 (SIGABRT)
        801
        exit 134
    "#]]
    .assert_eq(&output);
}
