"""Private. What both runtimes do alike. It goes by the attribute names that the two SDKs share."""
