"""Private. The code that both runtimes share. It uses only attributes that both SDKs have."""
