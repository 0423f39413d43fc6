//! Pseudo-terminals.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;

/// Returns the master and the slave. No other thread may be starting a process.
pub fn open() -> io::Result<[OwnedFd; 2]> {
    let mut master = -1;
    let mut slave = -1;
    // SAFETY: the two pointers are valid, and the others may be null.
    Errno::result(unsafe {
        libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut())
    })?;
    // SAFETY: `openpty` has just opened both.
    let ends = [master, slave].map(|end| unsafe { OwnedFd::from_raw_fd(end) });
    for end in &ends {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(ends)
}

/// Makes the command lead a session whose controlling terminal is its stdin, so that job control
/// and Ctrl-C work.
pub fn start_session(command: &mut Command) {
    let take_terminal = || {
        nix::unistd::setsid()?;
        // SAFETY: this request takes an integer.
        Errno::result(unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0) })?;
        Ok(())
    };
    // SAFETY: between the fork and the exec, `take_terminal` makes only two system calls.
    unsafe { command.pre_exec(take_terminal) };
}

pub fn resize(master: BorrowedFd, columns: u32, rows: u32) -> io::Result<()> {
    let size = libc::winsize {
        ws_col: columns.try_into().unwrap_or(u16::MAX),
        ws_row: rows.try_into().unwrap_or(u16::MAX),
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: this request reads one `winsize`.
    Errno::result(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &size) })?;
    Ok(())
}
