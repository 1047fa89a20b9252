#include "renderer.h"

#include <gtest/gtest.h>

TEST(Image, HasFourBytesAPixel) { EXPECT_EQ(image_bytes(2, 3), 24); }

TEST(Renderer, Opens) { EXPECT_TRUE(open_renderer(0)); }

TEST(Renderer, RefusesANegativeOrdinal) { EXPECT_FALSE(open_renderer(-1)); }
