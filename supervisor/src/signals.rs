//! Turns signals into a readable descriptor, so that one `poll` waits for everything.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static WAKE_FD: AtomicI32 = AtomicI32::new(-1);
static TERMINATION_REQUESTED: AtomicBool = AtomicBool::new(false);

pub struct Signals(UnixStream);

impl Signals {
    pub fn install() -> io::Result<Self> {
        use Signal::*;
        let (receiver, sender) = UnixStream::pair()?;
        receiver.set_nonblocking(true)?;
        sender.set_nonblocking(true)?;
        WAKE_FD.store(sender.into_raw_fd(), Ordering::SeqCst);
        let flags = SaFlags::SA_RESTART | SaFlags::SA_NOCLDSTOP;
        // Signals that the supervisor ignores get a handler too, because a child would inherit
        // `SIG_IGN`.
        for signal in [SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGXFSZ] {
            // SAFETY: the handler touches only atomics, `errno` and `write`.
            unsafe {
                sigaction(
                    signal,
                    &SigAction::new(SigHandler::Handler(handle_signal), flags, SigSet::empty()),
                )
            }?;
        }
        SigSet::empty().thread_set_mask()?;
        Ok(Self(receiver))
    }

    /// Drains the descriptor, and returns whether a signal has asked this process to exit.
    pub fn take_termination_request(&mut self) -> bool {
        while self.0.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        TERMINATION_REQUESTED.swap(false, Ordering::SeqCst)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

extern "C" fn handle_signal(signal: libc::c_int) {
    let errno = Errno::last_raw();
    if matches!(signal, libc::SIGTERM | libc::SIGINT | libc::SIGQUIT) {
        TERMINATION_REQUESTED.store(true, Ordering::SeqCst);
    }
    // SAFETY: one valid byte goes to a descriptor that is never closed.
    unsafe { libc::write(WAKE_FD.load(Ordering::SeqCst), b"!".as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}
