/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ports: management datagrams, traffic counters, links, attributes and paths. */

#ifndef MTHCA_PORT_H
#define MTHCA_PORT_H

#include <rdma/ib_mad.h>

#include "base/base.h"
#include "formats/contexts.h"

/* In PortInfo. */
#define MTHCA_PORT_STATE	GENMASK(3, 0)
#define MTHCA_PORT_PHYS_STATE	GENMASK(7, 4)

struct mthca_mad_origin;

static inline bool mthca_is_smp(const struct ib_mad_hdr *header)
{
	return header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

/* mad.c */
int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index);

/* offline_agent.c */
void mthca_keep_pma_answer(struct mthca_dev *dev, u32 port, const struct ib_mad *answer);
void mthca_answer_from_copy(struct mthca_dev *dev, u32 port, const struct ib_mad *in,
			    struct ib_mad *out);

/* perf_counters.c */
int mthca_pma_process(struct mthca_dev *dev, u32 port, const struct mthca_mad_origin *origin,
		      const struct ib_mad *in, struct ib_mad *out);
int mthca_pma_start(struct mthca_dev *dev);
int mthca_pma_restart(struct mthca_dev *dev);
void mthca_pma_stop(struct mthca_dev *dev);

/* link.c */
void mthca_link_changed(struct mthca_dev *dev, u32 port, bool up);
void mthca_links_lost(struct mthca_dev *dev);
int mthca_links_restore(struct mthca_dev *dev);
int mthca_link_start(struct mthca_dev *dev);
void mthca_link_stop(struct mthca_dev *dev);

/* peers.c */
bool mthca_snoop_cm(struct mthca_dev *dev, u32 slid, const struct ib_mad *mad);
void mthca_add_lost_peer(struct mthca_dev *dev, struct mthca_peer *peer);
void mthca_remove_lost_peer(struct mthca_dev *dev, u32 qpn);
int mthca_peers_start(struct mthca_dev *dev);
void mthca_peers_stop(struct mthca_dev *dev);
void mthca_lost_peers_init(struct mthca_lost_peers *lost);
void mthca_lost_peers_cleanup(struct mthca_lost_peers *lost);

/* agents.c */
void mthca_forward_trap(struct mthca_dev *dev, u32 port, const struct ib_mad *trap);
void mthca_wake_local_sm(struct mthca_dev *dev, u32 port, const struct ib_port_info *info,
			 u16 serial);
void mthca_send_mad(struct mthca_dev *dev, struct rdma_ah_attr *address, u16 pkey_index,
		    const struct ib_mad_hdr *header);
int mthca_agents_register(void);
void mthca_agents_unregister(void);

/* port.c */
int mthca_ports_start(struct mthca_dev *dev);
int mthca_ports_restart(struct mthca_dev *dev);
void mthca_ports_stop(struct mthca_dev *dev);
void mthca_port_open(struct mthca_dev *dev, u32 port);
void mthca_port_halt(struct mthca_dev *dev, u32 port);
void mthca_port_close(struct mthca_dev *dev, u32 port);
int mthca_port_restore(struct mthca_dev *dev, u32 port);
int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask, struct ib_port_modify *props);
void mthca_port_note_settings(struct mthca_dev *dev, u32 port, const struct ib_port_info *info);
int mthca_port_refresh(struct mthca_dev *dev, u32 port, bool *new_lid);
void mthca_port_event(struct mthca_dev *dev, u32 port, enum ib_event_type type);

/* attributes.c */
int mthca_smp(struct mthca_dev *dev, u32 port, u8 method, __be16 id, u32 modifier,
	      union mthca_attribute *attribute);
bool mthca_offline_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			     union mthca_attribute *attribute);
int mthca_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info);
int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);

/* A capability mask, with the changes that consumers have asked for. */
static inline __be32 mthca_port_caps(const struct mthca_port_settings *settings, __be32 mask)
{
	return (mask | cpu_to_be32(READ_ONCE(settings->caps_set))) &
	       ~cpu_to_be32(READ_ONCE(settings->caps_cleared));
}

/*
 * Outdates the saved attributes. Call it after anything that may have changed a GID or a
 * P_Key, and before the event goes to the core.
 */
static inline void mthca_ports_changed(struct mthca_dev *dev)
{
	atomic64_inc(&dev->port_changes);
	mthca_wake_witness(dev);
}

/* path.c */
u8 mthca_rate_to_code(const struct mthca_dev *dev, u32 port, enum ib_rate rate);
enum ib_rate mthca_code_to_rate(const struct mthca_dev *dev, u32 port, u8 code);
int mthca_path_encode(const struct mthca_dev *dev, struct mthca_path *path,
		      const struct rdma_ah_attr *attr, u32 port, u32 first_gid);
void mthca_path_decode(const struct mthca_dev *dev, const struct mthca_path *path,
		       struct rdma_ah_attr *attr);

#endif
