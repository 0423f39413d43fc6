//! Free disk space, and the rule for when a disk is nearly full. The server and workers use the
//! same rule.

use std::path::Path;

const MIB: u64 = 1 << 20;
const DEFAULT_RESERVE_BYTES: u64 = 256 * MIB;

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// Bytes that a process without privileges can still write.
    pub free: u64,
    pub total: u64,
}

impl DiskSpace {
    /// Measures the file system that contains `path`.
    #[allow(
        clippy::useless_conversion,
        reason = "these types are narrower on macOS"
    )]
    pub fn measure(path: &Path) -> std::io::Result<Self> {
        let disk = nix::sys::statvfs::statvfs(path)?;
        let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size().into());
        Ok(Self {
            free: bytes(disk.blocks_available()),
            total: bytes(disk.blocks()),
        })
    }

    /// The bytes to keep free for work in progress: `min_free_mib` if it is configured, otherwise
    /// 256 MiB or a tenth of the disk, whichever is smaller.
    pub fn reserve(self, min_free_mib: Option<u32>) -> u64 {
        match min_free_mib {
            Some(mib) => u64::from(mib) * MIB,
            None => DEFAULT_RESERVE_BYTES.min(self.total / 10),
        }
    }

    pub fn has_room_for(self, bytes: u64, min_free_mib: Option<u32>) -> bool {
        self.free >= self.reserve(min_free_mib).saturating_add(bytes)
    }

    /// Whether the disk is nearly full. A disk that was low stays low until it has 25% more than
    /// the reserve, so that the state does not flap near the threshold.
    pub fn is_low(self, min_free_mib: Option<u32>, was_low: bool) -> bool {
        let margin = if was_low {
            self.reserve(min_free_mib) / 4
        } else {
            0
        };
        !self.has_room_for(margin, min_free_mib)
    }
}
