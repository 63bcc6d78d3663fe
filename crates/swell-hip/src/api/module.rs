//! Code: the fat binaries that a program registers as it starts, and the modules that it loads itself.
//! A fat binary is read when one of its kernels or variables is first used.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use swell_emu::{Kernel, Launch};
use swell_isa::Target;

use super::launch::KernelLaunch;
use super::memory::Kind;
use super::succeed;
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::image::{self, Image};
use crate::runtime::Runtime;
use crate::services::Module;
use crate::shared::SharedMemory;

/// What a process has registered. It holds only addresses in the program, so it serves a forked child too.
#[derive(Clone, Default)]
pub(crate) struct Registry {
    /// The address of each one's wrapper, which is also its handle.
    fat_binaries: Vec<u64>,
    /// Kernels and variables, by the address that stands for each on the host.
    symbols: FxHashMap<u64, Symbol>,
    managed: Vec<(Symbol, Arc<SharedMemory>)>,
}

#[derive(Clone, Copy)]
struct Symbol {
    fat_binary: u64,
    /// The address of its name on the device.
    name: u64,
}

#[derive(Default)]
pub(crate) struct Modules {
    /// By the handle of a module or a fat binary.
    loaded: FxHashMap<u64, Module<'static>>,
    /// By the handle of a function, or the address of a kernel's stub.
    functions: FxHashMap<u64, Rc<Function>>,
    /// The handles of functions, by their module and symbol.
    handles: FxHashMap<(u64, String), u64>,
}

pub(super) struct Function {
    /// As in the source.
    pub name: String,
    pub kernel: Kernel<'static>,
    pub module: Module<'static>,
    module_handle: u64,
}

impl Runtime<'_> {
    /// The program registers its own code last, after that of its libraries.
    pub(super) fn first_registered_gpu(&self) -> Option<Target> {
        self.registry.fat_binaries.iter().rev().find_map(|&it| self.read_fat_binary(it).ok()?.first_gpu())
    }

    pub fn share_managed_variables(&mut self) {
        for (_, memory) in &self.registry.clone().managed {
            self.share(memory.clone(), Kind::ManagedVariable, 0);
        }
    }

    pub(super) fn function(&mut self, handle: u64) -> Result<Rc<Function>> {
        if !self.modules.functions.contains_key(&handle) {
            let symbol = *self.registry.symbols.get(&handle).ok_or(Code::InvalidDeviceFunction)?;
            let name = self.client.read_name(symbol.name)?;
            let function = self.find_function(symbol.fat_binary, &name)?;
            self.modules.functions.insert(handle, function.ok_or(Code::InvalidDeviceFunction)?);
        }
        Ok(self.modules.functions[&handle].clone())
    }

    /// The address of `size` bytes at `offset` in a registered variable.
    pub(super) fn part_of_variable(&mut self, symbol: u64, offset: u64, size: u64) -> Result<u64> {
        let (address, whole) = self.variable(symbol)?;
        Code::InvalidValue.unless(offset.saturating_add(size) <= whole)?;
        Ok(address + offset)
    }

    /// Registered code is loaded again on its next use, with its variables as they started.
    pub(super) fn unload_all(&mut self) {
        for module in std::mem::take(&mut self.modules).loaded.values() {
            self.device.remove(module.base);
        }
    }

    /// Its address and size.
    fn variable(&mut self, shadow: u64) -> Result<(u64, u64)> {
        if let Some(size) = self.allocations.managed_variable_size(shadow) {
            return Ok((shadow, size));
        }
        let symbol = *self.registry.symbols.get(&shadow).ok_or(Code::InvalidSymbol)?;
        let name = self.client.read_name(symbol.name)?;
        Ok(self.module(symbol.fat_binary)?.variable(&name).ok_or(Code::InvalidSymbol)?)
    }

    fn find_function(&mut self, module_handle: u64, symbol: &str) -> Result<Option<Rc<Function>>> {
        let module = self.module(module_handle)?;
        if !module.object.kernels.iter().any(|kernel| kernel.metadata.name == symbol) {
            return Ok(None);
        }
        let kernel = module.kernel(symbol).map_err(|reason| Code::InvalidImage.because(reason))?;
        Ok(Some(Rc::new(Function {
            name: (self.server.settings.demangle)(symbol),
            kernel,
            module,
            module_handle,
        })))
    }

    fn read_fat_binary(&self, wrapper: u64) -> Result<Image> {
        image::read(&self.client, self.client.read_word(wrapper + 8)?)
    }

    fn module(&mut self, handle: u64) -> Result<Module<'static>> {
        if !self.modules.loaded.contains_key(&handle) {
            Code::InvalidHandle.unless(self.registry.fat_binaries.contains(&handle))?;
            self.load_module(handle, &self.read_fat_binary(handle)?)?;
        }
        Ok(self.modules.loaded[&handle])
    }

    fn load_module(&mut self, handle: u64, image: &Image) -> Result {
        let object = image.code_for(&self.gpu())?;
        let module =
            Module::load(object, &mut self.device).map_err(|reason| Code::InvalidImage.because(reason))?;
        self.modules.loaded.insert(handle, module);
        // The device reaches a managed variable through a pointer of the same name.
        for (symbol, memory) in self.registry.clone().managed.iter().filter(|it| it.0.fat_binary == handle) {
            if let Some((pointer, _)) = module.variable(&self.client.read_name(symbol.name)?) {
                self.store(pointer, &memory.address.to_le_bytes())?;
            }
        }
        self.run_kernels_of_kind(handle, "init")
    }

    fn unload_module(&mut self, handle: u64) -> Result {
        let Some(&module) = self.modules.loaded.get(&handle) else { return Ok(()) };
        self.run_kernels_of_kind(handle, "fini")?;
        self.device.remove(module.base);
        self.modules.loaded.remove(&handle);
        self.modules.functions.retain(|_, function| function.module_handle != handle);
        self.modules.handles.retain(|(module, _), _| *module != handle);
        Ok(())
    }

    /// The constructors or the destructors of a module's variables.
    fn run_kernels_of_kind(&mut self, handle: u64, kind: &str) -> Result {
        let kernels = self.module(handle)?.object.kernels.iter().map(|kernel| &kernel.metadata);
        for kernel in kernels.filter(|kernel| kernel.kind.as_deref() == Some(kind)) {
            let function = self.find_function(handle, &kernel.name)?.ok_or(Code::InvalidImage)?;
            let launch =
                Launch { kernel: function.name.clone(), grid: [1; 3], block: [1; 3], ..Launch::default() };
            KernelLaunch { function, launch }.perform(self)?;
        }
        Ok(())
    }
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("__hipRegisterFatBinary", |rt: &mut Runtime, wrapper: u64| {
        Arc::make_mut(&mut rt.registry).fat_binaries.push(wrapper);
        Ok(wrapper)
    });
    calls.add("__hipUnregisterFatBinary", unregister);
    calls.add(
        "__hipRegisterFunction __hipRegisterVar",
        |rt: &mut Runtime, fat_binary: u64, host: u64, _: u64, name: u64| {
            Arc::make_mut(&mut rt.registry).symbols.insert(host, Symbol { fat_binary, name });
            Ok(())
        },
    );
    calls.add("__hipRegisterManagedVar", register_managed);
    // The calls that would bind them are the ones that fail.
    calls.add("__hipRegisterTexture __hipRegisterSurface", succeed);
    calls.add("hipGetSymbolAddress", |rt: &mut Runtime, out: u64, symbol: u64| {
        rt.variable(symbol).and_then(|(address, _)| rt.client.write_word(out, address))
    });
    calls.add("hipGetSymbolSize", |rt: &mut Runtime, out: u64, symbol: u64| {
        rt.variable(symbol).and_then(|(_, size)| rt.client.write_word(out, size))
    });
    calls.add("hipGetFuncBySymbol", |rt: &mut Runtime, out: u64, stub: u64| {
        rt.function(stub).and_then(|_| rt.client.write_word(out, stub))
    });
    calls.add("hipKernelNameRef hipKernelNameRefByPtr", |rt: &mut Runtime, function: u64| {
        rt.function(function).map_or(Ok(0), |function| rt.string(&function.kernel.loaded.metadata.name))
    });

    calls.add("hipModuleLoad hipLibraryLoadFromFile", |rt: &mut Runtime, out: u64, path: u64| {
        let bytes = rt.client.read_file(path)?;
        load(rt, out, &Image::new(bytes)?)
    });
    calls.add(
        "hipModuleLoadData hipModuleLoadDataEx hipModuleLoadFatBinary hipLibraryLoadData",
        |rt: &mut Runtime, out: u64, address: u64| {
            image::read(&rt.client, address).and_then(|it| load(rt, out, &it))
        },
    );
    calls.add("hipModuleUnload hipLibraryUnload", |rt: &mut Runtime, module: u64| {
        rt.module(module).and_then(|_| rt.unload_module(module))
    });
    calls.add("hipModuleGetFunction hipLibraryGetKernel", get_function);
    calls.add(
        "hipModuleGetFunctionCount hipLibraryGetKernelCount",
        |rt: &mut Runtime, out: u64, module: u64| {
            rt.module(module).and_then(|module| rt.client.write_int(out, module.object.kernels.len() as u32))
        },
    );
    calls.add("hipModuleGetGlobal", |rt: &mut Runtime, address: u64, size: u64, module: u64, name: u64| {
        let variable = rt.module(module)?.variable(&rt.client.read_name(name)?).ok_or(Code::NotFound)?;
        rt.client.offer(address, &variable.0.to_le_bytes())?;
        rt.client.offer(size, &variable.1.to_le_bytes())
    });
}

fn unregister(rt: &mut Runtime, fat_binary: u64) -> Result {
    rt.unload_module(fat_binary)?;
    let registry = Arc::make_mut(&mut rt.registry);
    registry.fat_binaries.retain(|&it| it != fat_binary);
    registry.symbols.retain(|_, symbol| symbol.fat_binary != fat_binary);
    registry.managed.retain(|(symbol, _)| symbol.fat_binary != fat_binary);
    Ok(())
}

fn register_managed(
    rt: &mut Runtime,
    fat_binary: u64,
    pointer: u64,
    initial: u64,
    name: u64,
    size: u64,
) -> Result {
    let memory = Arc::new(SharedMemory::new(&rt.client, size.max(1))?);
    rt.client.write(memory.address, &rt.client.read(initial, size)?)?;
    rt.client.write_word(pointer, memory.address)?;
    Arc::make_mut(&mut rt.registry).managed.push((Symbol { fat_binary, name }, memory.clone()));
    rt.share(memory, Kind::ManagedVariable, 0);
    Ok(())
}

fn load(rt: &mut Runtime, out: u64, image: &Image) -> Result {
    let handle = rt.give_handle(out)?;
    rt.load_module(handle, image)
}

fn get_function(rt: &mut Runtime, out: u64, module: u64, name: u64) -> Result {
    let key = (module, rt.client.read_name(name)?);
    if !rt.modules.handles.contains_key(&key) {
        let (function, handle) = (rt.find_function(module, &key.1)?.ok_or(Code::NotFound)?, rt.new_handle());
        rt.modules.functions.insert(handle, function);
        rt.modules.handles.insert(key.clone(), handle);
    }
    rt.client.write_word(out, rt.modules.handles[&key])
}
