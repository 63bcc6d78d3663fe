//! Triton's own code generator, which gets the kernels that swell refuses.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;

use super::TritonOptions;
use crate::{slice, text};

type Text = *const c_char;
type Place = *mut *mut c_char;
type Compile =
    unsafe extern "C" fn(*const u8, usize, *const TritonOptions, Place, *mut usize, Place) -> c_int;
type Assemble = unsafe extern "C" fn(*const u8, usize, Text, Text, Text, Place, *mut usize, Place) -> c_int;
type Free = unsafe extern "C" fn(*mut c_char);

pub(super) struct Stock {
    compile: Compile,
    assemble: Assemble,
    free: Free,
}

pub(super) fn is_allowed() -> bool {
    std::env::var_os("SWELL_FALLBACK").is_none_or(|value| value != "0")
}

impl Stock {
    /// Nothing if falling back is turned off, or if Triton has no generator of its own.
    pub fn get() -> Option<&'static Stock> {
        static STOCK: LazyLock<Option<Stock>> = LazyLock::new(Stock::load);
        is_allowed().then(|| STOCK.as_ref())?
    }

    /// It lies in the package whose extension module the process has loaded.
    fn load() -> Option<Stock> {
        let maps = String::from_utf8_lossy(&std::fs::read("/proc/self/maps").ok()?).into_owned();
        let line = maps.lines().find(|line| line.contains("/_C/libtriton."))?;
        let package = Path::new(&line[line.find('/')?..]).ancestors().nth(2)?;
        let path = CString::new(package.join("backends/amd/lib/libtriton_amd_codegen.so").to_str()?).ok()?;
        let library =
            Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }).filter(|it| !it.is_null())?;
        let find =
            |name: &CStr| Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|it| !it.is_null());
        unsafe {
            Some(Stock {
                compile: std::mem::transmute::<*mut c_void, Compile>(find(c"triton_amdgpu_compile")?),
                assemble: std::mem::transmute::<*mut c_void, Assemble>(find(c"triton_amdgpu_assemble")?),
                free: std::mem::transmute::<*mut c_void, Free>(find(c"triton_amdgpu_free")?),
            })
        }
    }

    pub unsafe fn compile(&self, ir: &[u8], options: *const TritonOptions) -> Result<Vec<u8>, String> {
        self.take(|out, size, error| unsafe {
            (self.compile)(ir.as_ptr(), ir.len(), options, out, size, error)
        })
    }

    /// `target` is the triple, the processor and the features.
    pub unsafe fn assemble(&self, assembly: &[u8], target: [Text; 3]) -> Result<Vec<u8>, String> {
        let [triple, processor, features] = target;
        self.take(|out, size, error| unsafe {
            (self.assemble)(assembly.as_ptr(), assembly.len(), triple, processor, features, out, size, error)
        })
    }

    fn take(&self, call: impl FnOnce(Place, *mut usize, Place) -> c_int) -> Result<Vec<u8>, String> {
        let (mut output, mut size, mut error) = (std::ptr::null_mut(), 0, std::ptr::null_mut());
        let status = call(&mut output, &mut size, &mut error);
        let result =
            unsafe { if status == 0 { Ok(slice(output.cast(), size).to_vec()) } else { Err(text(error)) } };
        for pointer in [output, error].into_iter().filter(|it| !it.is_null()) {
            unsafe { (self.free)(pointer) };
        }
        result
    }
}
