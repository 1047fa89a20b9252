"""EGL and Vulkan through ctypes alone, so that nothing stands between a caller and the driver.

The probe loads these at every start, in users' own Pythons too. So they import nothing that is slow, such as typing.
"""

UUID_BYTES = 16


def uuid_text(raw: bytes) -> str:
    """Spell a UUID as NVML does."""
    digits = raw.hex()
    return f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
