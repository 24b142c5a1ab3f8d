/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scene.h"

static const struct {
    unsigned service;
    uint32_t number;
} kinds[QP_KINDS] = {
    [QP_RC] = { RC, 0x110404 },
    [QP_UC] = { UC, 0x405 },
    [QP_UD] = { UD, 0x406 },
    [QP_SHARED] = { RC, 0x407 },
    [QP_SMI] = { MLX, 0x400 },
    [QP_GSI] = { MLX, 0x402 },
};

static void furnish(Side *side, Node *node)
{
    side->node = node;
    side->srq = create_srq(node, SRQ_NUMBER);
    for (unsigned i = 0; i < 2; i++) {
        expect_ok(command_with(node, CONF_SPECIAL_QP, i, 0,
                               kinds[QP_SMI + i].number));
    }
    for (unsigned kind = 0; kind < QP_KINDS; kind++) {
        Qp *qp = &side->qps[kind];

        *qp = prepare_qp(node, kinds[kind].service, kinds[kind].number);
        if (kind == QP_SHARED) {
            put32(node->in + 8 + 0xac, 1 << 24 | SRQ_NUMBER);
        }
        expect_ok(command(node, RST2INIT, qp->number));
        connect_qp(qp, qp->number, 3);
    }
    memcpy(node->in + 0x10, GROUP_MGID, 16);
    put32(node->in + 0x20, 0x80000000 | kinds[QP_UD].number);
    expect_ok(command(node, WRITE_MGM, 0));
}

void set_scene(Rig *rig, Scene *scene)
{
    rig->a.journal = g_array_new(false, false, sizeof(Command));
    rig->b.journal = g_array_new(false, false, sizeof(Command));
    bring_up_fabric(rig);
    furnish(&scene->a, &rig->a);
    furnish(&scene->b, &rig->b);
    rig->packets = 0;
}

Qp *receive_queue(Side *side, unsigned kind)
{
    return kind == QP_SHARED ? &side->srq : &side->qps[kind];
}
