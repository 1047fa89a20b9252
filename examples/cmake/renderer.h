#pragma once

// Returns the bytes of an RGBA image.
int image_bytes(int width, int height);

// Makes a GL context on the GPU that CUDA calls `ordinal`. Returns false if there is none.
bool open_renderer(int ordinal);
