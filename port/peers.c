// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/**
 * DOC: Ending lost connections
 *
 * No connection manager (CM) acts on a QP's error, and a peer that waits for a message has
 * nothing to time out on. But a CM takes a connection for stale if a REQ names its remote QP
 * again. So once the port is active, the driver sends such a REQ for each lost connection::
 *
 *   our CM       the driver                 the peer's CM
 *                    |------- REQ: our old QP ---->|
 *                    |<------ REJ: stale ----------|
 *                    |<------ DREQ ----------------|
 *                    |------- DREQ --------------->| tells its consumer
 *      |<--- DREQ ---|
 *   tells its consumer
 *
 * The driver's DREQ is there because our consumer may be stopped and never answer, and because
 * some consumers ignore a DREP. The REQ is repeated until the peer refuses it for another
 * reason, which means that it has no such connection.
 */

#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <rdma/ibta_vol1_c12.h>

#include "port/port.h"

#define MTHCA_CM_CLASS_VERSION	2
/* The last ID that a host could assign to a service of its own. */
#define MTHCA_NO_SERVICE	0x02ffffffffffffffULL
/* The upper half of each transaction ID. The lower is the QP's number. */
#define MTHCA_TID_TAG		0x6d746863

#define MTHCA_REQ_TRIES		20
#define MTHCA_REQ_INTERVAL	(HZ / 2)
/* Each REQ brings three MADs back, and QP1 has room for 512. */
#define MTHCA_REQ_BURST		32
#define MTHCA_BURST_INTERVAL	(HZ / 100)

static struct mthca_peer *mthca_find_lost(struct mthca_lost_peers *lost, u32 qpn)
{
	struct mthca_peer *peer;

	hash_for_each_possible(lost->by_qpn, peer, node, qpn)
		if (peer->qpn == qpn)
			return peer;
	return NULL;
}

static void mthca_free_lost(struct mthca_peer *peer)
{
	if (!peer)
		return;
	hash_del(&peer->node);
	list_del(&peer->entry);
	kfree(peer);
}

static struct ib_mad_hdr mthca_cm_header(const struct mthca_peer *peer, __be16 attr_id)
{
	return (struct ib_mad_hdr){
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_CM,
		.class_version = MTHCA_CM_CLASS_VERSION,
		.method = IB_MGMT_METHOD_SEND,
		.tid = cpu_to_be64((u64)MTHCA_TID_TAG << 32 | peer->qpn),
		.attr_id = attr_id,
	};
}

static void mthca_send_to_peer(struct mthca_dev *dev, struct mthca_peer *peer,
			       const struct ib_mad_hdr *header)
{
	u32 port = rdma_ah_get_port_num(&peer->path);
	u16 pkey_index;

	if (ib_find_cached_pkey(&dev->ibdev, port, peer->pkey, &pkey_index))
		return;

	guard(mutex)(&dev->port[port - 1].mutex);
	mthca_send_mad(dev, &peer->path, pkey_index, header);
}

static void mthca_send_stale_req(struct mthca_dev *dev, struct mthca_peer *peer)
{
	struct cm_req_msg req = { .hdr = mthca_cm_header(peer, CM_REQ_ATTR_ID) };
	u32 port = rdma_ah_get_port_num(&peer->path);

	/* A new ID each time, in case one is that of a real connection. */
	IBA_SET(CM_REQ_LOCAL_COMM_ID, &req, get_random_u32());
	IBA_SET(CM_REQ_SERVICE_ID, &req, MTHCA_NO_SERVICE);
	IBA_SET(CM_REQ_LOCAL_CA_GUID, &req, be64_to_cpu(dev->ibdev.node_guid));
	IBA_SET(CM_REQ_LOCAL_QPN, &req, peer->qpn);
	IBA_SET(CM_REQ_PARTITION_KEY, &req, peer->pkey);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, &req, IB_MTU_256);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_PORT_LID, &req,
		READ_ONCE(dev->port[port - 1].lid) | rdma_ah_get_path_bits(&peer->path));
	IBA_SET(CM_REQ_PRIMARY_REMOTE_PORT_LID, &req, rdma_ah_get_dlid(&peer->path));
	IBA_SET(CM_REQ_PRIMARY_SL, &req, rdma_ah_get_sl(&peer->path));
	mthca_send_to_peer(dev, peer, &req.hdr);
}

static void mthca_return_dreq(struct mthca_dev *dev, struct mthca_peer *peer,
			      const struct cm_dreq_msg *theirs)
{
	struct cm_dreq_msg ours = { .hdr = mthca_cm_header(peer, CM_DREQ_ATTR_ID) };

	IBA_SET(CM_DREQ_LOCAL_COMM_ID, &ours, IBA_GET(CM_DREQ_REMOTE_COMM_ID, theirs));
	IBA_SET(CM_DREQ_REMOTE_COMM_ID, &ours, IBA_GET(CM_DREQ_LOCAL_COMM_ID, theirs));
	IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &ours, peer->remote_qpn);
	mthca_send_to_peer(dev, peer, &ours.hdr);
}

static void mthca_snoop_dreq(struct mthca_dev *dev, u32 slid, const struct cm_dreq_msg *dreq)
{
	struct mthca_lost_peers *lost = &dev->card->lost_peers;
	struct mthca_peer *peer;

	guard(mutex)(&lost->mutex);
	peer = mthca_find_lost(lost, IBA_GET(CM_DREQ_REMOTE_QPN_EECN, dreq));
	if (!peer || !peer->awaits_dreq || slid != rdma_ah_get_dlid(&peer->path))
		return;

	/* Send one DREQ per REQ, or two cards that were both reset would trade DREQs for ever. */
	peer->awaits_dreq = false;
	mthca_return_dreq(dev, peer, dreq);
}

/**
 * mthca_snoop_cm() - look at a CM message before the CM gets it
 * @dev: the device
 * @slid: its sender
 * @mad: the message
 *
 * Return: true if it answers one of the driver's REQs, and so is not for the CM.
 */
bool mthca_snoop_cm(struct mthca_dev *dev, u32 slid, const struct ib_mad *mad)
{
	const struct cm_rej_msg *rej = (const struct cm_rej_msg *)mad;
	u64 tid = be64_to_cpu(mad->mad_hdr.tid);

	if (mad->mad_hdr.attr_id == CM_DREQ_ATTR_ID)
		mthca_snoop_dreq(dev, slid, (const struct cm_dreq_msg *)mad);
	if (mad->mad_hdr.attr_id != CM_REJ_ATTR_ID || upper_32_bits(tid) != MTHCA_TID_TAG)
		return false;

	if (IBA_GET(CM_REJ_REASON, rej) != IB_CM_REJ_STALE_CONN)
		mthca_remove_lost_peer(dev, lower_32_bits(tid));
	return true;
}

/* Returns the jiffies until the port's next turn, or MAX_JIFFY_OFFSET if it needs none. */
static unsigned long mthca_tell_peers_on(struct mthca_dev *dev, u32 port)
{
	struct list_head *queue = &dev->card->lost_peers.queue[port - 1];
	unsigned long now = jiffies;
	int sent = 0;

	while (!list_empty(queue) && READ_ONCE(dev->port[port - 1].active)) {
		struct mthca_peer *peer = list_first_entry(queue, struct mthca_peer, entry);

		if (peer->tries && now - peer->last_try < MTHCA_REQ_INTERVAL)
			return peer->last_try + MTHCA_REQ_INTERVAL - now;
		if (peer->tries == MTHCA_REQ_TRIES) {
			mthca_free_lost(peer);
			continue;
		}
		if (sent++ == MTHCA_REQ_BURST)
			return MTHCA_BURST_INTERVAL;

		peer->tries++;
		peer->last_try = now;
		peer->awaits_dreq = true;
		list_move_tail(&peer->entry, queue);
		mthca_send_stale_req(dev, peer);
	}
	return MAX_JIFFY_OFFSET;
}

static void mthca_tell_peers(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, tell_peers.work);
	unsigned long delay = MAX_JIFFY_OFFSET;

	if (!ib_device_try_get(&dev->ibdev))
		return;

	scoped_guard(mutex, &dev->card->lost_peers.mutex)
		for (u32 port = 1; port <= dev->limits.ports; port++)
			delay = min(delay, mthca_tell_peers_on(dev, port));
	if (delay != MAX_JIFFY_OFFSET)
		mthca_queue_delayed(dev->card, &dev->tell_peers, delay);
	ib_device_put(&dev->ibdev);
}

/* Takes over the peer of a QP that the card has lost. It allocates nothing. */
void mthca_add_lost_peer(struct mthca_dev *dev, struct mthca_peer *peer)
{
	struct mthca_lost_peers *lost = &dev->card->lost_peers;

	guard(mutex)(&lost->mutex);
	hash_add(lost->by_qpn, &peer->node, peer->qpn);
	list_add(&peer->entry, &lost->queue[rdma_ah_get_port_num(&peer->path) - 1]);
	mthca_queue_delayed(dev->card, &dev->tell_peers, 0);
}

/* Stops sending REQs for @qpn, so that a new connection can use the number. */
void mthca_remove_lost_peer(struct mthca_dev *dev, u32 qpn)
{
	struct mthca_lost_peers *lost = &dev->card->lost_peers;

	guard(mutex)(&lost->mutex);
	mthca_free_lost(mthca_find_lost(lost, qpn));
}

int mthca_peers_start(struct mthca_dev *dev)
{
	INIT_DELAYED_WORK(&dev->tell_peers, mthca_tell_peers);
	return 0;
}

void mthca_peers_stop(struct mthca_dev *dev)
{
	cancel_delayed_work_sync(&dev->tell_peers);
}

void mthca_lost_peers_init(struct mthca_lost_peers *lost)
{
	mutex_init(&lost->mutex);
	hash_init(lost->by_qpn);
	for (int i = 0; i < MTHCA_MAX_PORTS; i++)
		INIT_LIST_HEAD(&lost->queue[i]);
}

void mthca_lost_peers_cleanup(struct mthca_lost_peers *lost)
{
	struct mthca_peer *peer, *next;

	for (int i = 0; i < MTHCA_MAX_PORTS; i++)
		list_for_each_entry_safe(peer, next, &lost->queue[i], entry)
			mthca_free_lost(peer);
}
