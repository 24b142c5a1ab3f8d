/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ports: management datagrams, traffic counters, links, attributes and paths. */

#ifndef MTHCA_PORT_H
#define MTHCA_PORT_H

#include <rdma/ib_mad.h>

#include "formats/contexts.h"
#include "mthca_dev.h"

struct mthca_mad_origin;

/* mad.c */
int mthca_traps_register(void);
void mthca_traps_unregister(void);
int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index);

/* perf_counters.c */
int mthca_pma_process(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		      const struct ib_mad *in, struct ib_mad *out);
int mthca_pma_start(struct mthca_dev *dev);
void mthca_pma_stop(struct mthca_dev *dev);

/* link.c */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up);
int mthca_link_start(struct mthca_dev *dev);
void mthca_link_stop(struct mthca_dev *dev);

/* port.c */
int mthca_ports_start(struct mthca_dev *dev);
void mthca_ports_stop(struct mthca_dev *dev);
void mthca_port_open(struct mthca_dev *dev, u32 port);
void mthca_port_close(struct mthca_dev *dev, u32 port);
int mthca_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info);
int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *props);
int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);
int mthca_port_refresh(struct mthca_dev *dev, u32 port, bool *new_lid);
void mthca_port_event(struct mthca_dev *dev, u32 port, enum ib_event_type type);

/* After anything that may have changed a GID or a P_Key, and before the core hears of it. */
static inline void mthca_ports_changed(struct mthca_dev *dev)
{
	atomic64_inc(&dev->attributes.changes);
}

/* path.c */
u8 mthca_rate_code(const struct mthca_dev *dev, u32 port, enum ib_rate rate);
enum ib_rate mthca_code_rate(const struct mthca_dev *dev, u32 port, u8 code);
int mthca_path_encode(const struct mthca_dev *dev, struct mthca_path *path,
		      const struct rdma_ah_attr *attr, u32 port, u32 first_gid);
void mthca_path_decode(const struct mthca_dev *dev, const struct mthca_path *path,
		       struct rdma_ah_attr *attr);

#endif
