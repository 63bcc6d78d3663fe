//! HIP's errors.

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug)]
pub(crate) struct Error {
    pub code: Code,
    /// What the user should hear, where the code alone would leave them guessing.
    pub reason: Option<String>,
}

macro_rules! codes {
    ($($name:ident = $number:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Code { $($name = $number),* }

        const CODES: &[(Code, &str)] = &[$((Code::$name, $text)),*];
    };
}

// Programs and their tests match on the texts, so these are the runtime's own.
codes! {
    InvalidValue = 1, "invalid argument";
    OutOfMemory = 2, "out of memory";
    NotInitialized = 3, "initialization error";
    InvalidConfiguration = 9, "invalid configuration argument";
    InvalidPitchValue = 12, "invalid pitch argument";
    InvalidSymbol = 13, "invalid device symbol";
    InvalidDevicePointer = 17, "invalid device pointer";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy";
    MissingConfiguration = 52, "__global__ function call is not configured";
    InvalidDeviceFunction = 98, "invalid device function";
    NoDevice = 100, "no ROCm-capable device is detected";
    InvalidDevice = 101, "invalid device ordinal";
    InvalidImage = 200, "device kernel image is invalid";
    NoBinaryForGpu = 209, "no kernel image is available for execution on the device";
    UnsupportedLimit = 215, "limit is not supported on this architecture";
    FileNotFound = 301, "file not found";
    InvalidHandle = 400, "invalid resource handle";
    IllegalState = 401, "the operation cannot be performed in the present state";
    NotFound = 500, "named symbol not found";
    NotReady = 600, "device not ready";
    IllegalAddress = 700, "an illegal memory access was encountered";
    ContextIsDestroyed = 709, "context is destroyed";
    HostMemoryAlreadyRegistered = 712, "part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, "pointer does not correspond to a registered memory region";
    LaunchFailure = 719, "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "too many blocks in cooperative launch";
    NotSupported = 801, "operation not supported";
    StreamCaptureUnsupported = 900, "operation not permitted when stream is capturing";
    StreamCaptureMerge = 902, "operation would result in a merge of separate capture sequences";
    StreamCaptureUnmatched = 903, "capture was not ended in the same stream as it began";
    GraphExecUpdateFailure = 910, "the graph update was not performed";
    Unknown = 999, "unknown error";
}

impl Code {
    pub fn because(self, reason: impl ToString) -> Error {
        Error { code: self, reason: Some(reason.to_string()) }
    }

    pub fn unless(self, condition: bool) -> Result {
        if condition { Ok(()) } else { Err(self.into()) }
    }

    /// The name and the text of a status.
    pub fn describe(number: u32) -> (String, &'static str) {
        if number == 0 {
            return ("hipSuccess".into(), "no error");
        }
        let known = CODES.iter().find(|(code, _)| *code as u32 == number);
        let (code, text) = known.unwrap_or(&CODES[CODES.len() - 1]);
        (format!("hipError{code:?}"), text)
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Error {
        Error { code, reason: None }
    }
}

/// The program has gone, so nobody sees this.
impl From<std::io::Error> for Error {
    fn from(_: std::io::Error) -> Error {
        Code::Unknown.into()
    }
}
