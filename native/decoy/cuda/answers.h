/* What the witness asks in order to check that a call keeps to one ordinal. */
#pragma once
#include "decoy/bridge.h"

extern const DecoyAnswers answers;
