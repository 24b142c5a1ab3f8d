/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two cards at work, with one connected QP of every kind. */
#ifndef INFINIHOST_TESTS_SCENE_H
#define INFINIHOST_TESTS_SCENE_H

#include "driver.h"

enum { QP_RC, QP_UC, QP_UD, QP_SHARED, QP_SMI, QP_GSI, QP_KINDS };

#define SRQ_NUMBER 0x40

/* Both sides use the same numbers. The UD QP is in the multicast group. */
typedef struct Side {
    Node *node;
    Qp qps[QP_KINDS];
    Qp srq; /* of QP_SHARED */
} Side;

typedef struct Scene {
    Side a, b;
} Scene;

/* Leaves the commands that it took in each node's journal. */
void set_scene(Rig *rig, Scene *scene);
/* The queue that holds a QP's receives. */
Qp *receive_queue(Side *side, unsigned kind);

#endif
