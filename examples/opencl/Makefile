# Builds one kernel in three ways, and runs each on the emulator.
CLANG ?= clang
GPU ?= gfx1100
FLAGS = --target=amdgcn-amd-amdhsa -mcpu=$(GPU) -nogpulib -O3

run: linker.hsaco launcher.hsaco direct.hsaco
	for code in $^; do swell run $$code --launch ../squares/launch.json || exit; done

# swell as clang's linker.
linker.hsaco: squares.cl
	swell shims shims
	$(CLANG) $(FLAGS) -flto --ld-path=shims/ld.lld $< -o $@

# swell in place of LLVM's optimizer too.
launcher.hsaco: squares.cl
	swell cc $(CLANG) $(FLAGS) $< -o $@

direct.hsaco: squares.cl
	swell build $< --clang $(CLANG) --mcpu $(GPU) -o $@
