/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The libFuzzer target for the switches. */
#include "subnet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Subnet subnet;

    subnet_act_out(&subnet, data, size);
    subnet_finish(&subnet);
    return 0;
}
