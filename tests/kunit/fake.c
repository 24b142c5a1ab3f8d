// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

#include <linux/dma-mapping.h>
#include <linux/module.h>

#include "base/base.h"
#include "datapath/datapath.h"
#include "device/device.h"
#include "events/events.h"
#include "firmware/cmd.h"
#include "verbs/verbs.h"
#include "fake.h"

const struct fake_family fake_families[] = { { "tavor", false }, { "memfree", true } };

/* Those of an MT25204, or of an MT25208 in Tavor mode. */
struct mthca_limits fake_limits(bool memfree)
{
	return (struct mthca_limits){
		.qp = { SZ_16M, 1024, 256 },
		.srq = { 1024, 64, 32 },
		.cq = { SZ_16M, 128, 64 },
		.eq = { 32, 1, 64 },
		.mpt = { SZ_16M, 16, 64 },
		.mgm = { SZ_128K, 0, 256 },
		.uar = { 2048, 1, 32 },
		.qpc_ext_size = memfree ? 64 : 32,
		.reserved_mtts = memfree ? 16 : 128,
		.reserved_pds = 4,
		.qp_depth = memfree ? 16384 : 65535,
		.srq_depth = memfree ? 16384 : 65535,
		.cq_depth = 131071,
		.eq_size = SZ_128K,
		.wqe_size = memfree ? 496 : 1008,
		.sges = memfree ? 27 : 59,
		.srq_sges = memfree ? 27 : 31,
		.rates = 0xf,
		.gids = 32,
		.ports = 2,
	};
}

static int fake_run(struct mthca_dev *dev, struct mthca_cmd_slot *slot, struct mthca_cmd *cmd)
{
	struct fake *fake = container_of(dev, struct fake, dev);

	if (mthca_is_dead(dev))
		return -EIO;
	cmd->out_imm = cmd->opcode == MTHCA_OP_SET_ICM_SIZE;
	if (fake->firmware)
		fake->firmware(fake, cmd);
	slot->answered = true;
	return 0;
}

static int fake_cmd_start(struct mthca_dev *dev)
{
	int err = mthca_cmd_start(dev);

	dev->cmd.run = fake_run;
	return err;
}

static void fake_work(struct work_struct *work)
{
}

static void fake_release(struct device *device)
{
	kfree(to_pci_dev(device));
}

static void fake_unplug(void *data)
{
	struct fake *fake = data;

	flush_work(&fake->dev.catas.report_work);
	flush_work(&fake->dev.flush.work);
	flush_work(&fake->dev.flush.cq_error_work);
	if (device_is_registered(&fake->dev.pdev->dev))
		device_del(&fake->dev.pdev->dev);
	put_device(&fake->dev.pdev->dev);
}

static void fake_dealloc_pd(void *pd)
{
	mthca_dealloc_pd(pd, NULL);
}

static void fake_destroy_eq(void *eq)
{
	mthca_eq_destroy(eq);
}

static int fake_tables_start(struct mthca_dev *dev)
{
	mthca_tables_init(dev);
	return 0;
}

/* The real stage maps a BAR. */
static int fake_uars_start(struct mthca_dev *dev)
{
	ida_init(&dev->uars.indexes);
	ida_init(&dev->uars.db_recs[0]);
	ida_init(&dev->uars.db_recs[1]);
	return mthca_uar_create(dev, &dev->uars.kernel);
}

static void fake_uars_stop(struct mthca_dev *dev)
{
	mthca_uar_destroy(dev, &dev->uars.kernel);
	ida_destroy(&dev->uars.indexes);
	ida_destroy(&dev->uars.db_recs[0]);
	ida_destroy(&dev->uars.db_recs[1]);
}

static const struct {
	int (*start)(struct mthca_dev *dev);
	void (*stop)(struct mthca_dev *dev);
} fake_stages[] = {
	{ fake_cmd_start, mthca_cmd_stop },
	{ fake_tables_start, mthca_tables_destroy },
	{ mthca_icm_start, mthca_icm_stop },
	{ fake_uars_start, fake_uars_stop },
	{ mthca_pds_start, mthca_pds_stop },
	{ mthca_mpts_start, mthca_mpts_stop },
	{ mthca_avs_start, mthca_avs_stop },
	{ mthca_mcast_start, mthca_mcast_stop },
};

static void fake_stop(void *data)
{
	struct mthca_dev *dev = data;

	while (dev->stages_done) {
		fake_stages[--dev->stages_done].stop(dev);
		mthca_quarantine_end_by_reset(dev);
	}
}

static void fake_defer(struct fake *fake, kunit_action_t *action, void *object)
{
	KUNIT_ASSERT_EQ(fake->test, kunit_add_action_or_reset(fake->test, action, object), 0);
}

static void *fake_alloc(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static void fake_plug(struct fake *fake)
{
	struct pci_dev *pdev = kzalloc_obj(*pdev);
	struct mthca_dev *dev = &fake->dev;
	static unsigned int serial;

	KUNIT_ASSERT_NOT_NULL(fake->test, pdev);
	device_initialize(&pdev->dev);
	pdev->dev.release = fake_release;
	/* This keeps the PCI core away from a configuration space that is not there. */
	pdev->error_state = pci_channel_io_perm_failure;

	fake->card.pdev = pdev;
	fake->card.wq = system_long_wq;
	spin_lock_init(&fake->card.fatal.lock);
	dev->pdev = pdev;
	dev->card = &fake->card;
	dev->regs = (void __force __iomem *)fake->regs;
	dev->doorbells = (void __force __iomem *)fake->doorbells;
	dev->events.ops = &mthca_event_ops;
	spin_lock_init(&dev->doorbell_lock);
	INIT_WORK(&dev->catas.report_work, fake_work);
	mthca_online_init(dev);
	mthca_flush_init(dev);
	INIT_WORK(&dev->flush.cq_error_work, fake_work);
	fake_defer(fake, fake_unplug, fake);

	KUNIT_ASSERT_EQ(fake->test, dev_set_name(&pdev->dev, "mthca-fake.%u", serial++), 0);
	KUNIT_ASSERT_EQ(fake->test, device_add(&pdev->dev), 0);
	KUNIT_ASSERT_EQ(fake->test, dma_coerce_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64)), 0);
}

/* Everything that these helpers make is destroyed when the case ends. */
struct fake *fake_device(struct kunit *test, bool memfree)
{
	struct fake *fake = fake_alloc(test, sizeof(*fake));
	struct mthca_params params = mthca_default_params;
	struct mthca_dev *dev = &fake->dev;

	fake->test = test;
	fake_plug(fake);

	dev->memfree = memfree;
	dev->fw.ddr_hidden = true;
	dev->fw.eq_arm = FAKE_EQ_ARM;
	dev->fw.eq_consumer = FAKE_EQ_CONSUMER;
	dev->fw.error_buffer = FAKE_ERROR_BUFFER;
	dev->limits = fake_limits(memfree);
	dev->limits.eq_size = 256;
	params.num_qp = 2048;
	params.num_cq = 256;
	params.num_mcg = 8;
	params.num_mpt = 128;
	params.num_mtt = 1024;
	mthca_profile_lay_out(&params, &dev->limits, memfree, 0, &dev->profile);

	fake_defer(fake, fake_stop, dev);
	for (; dev->stages_done < ARRAY_SIZE(fake_stages); dev->stages_done++)
		KUNIT_ASSERT_EQ(test, fake_stages[dev->stages_done].start(dev), 0);
	for (int role = 0; role < MTHCA_BASE_EQS; role++) {
		KUNIT_ASSERT_EQ(test, mthca_eq_create(dev, role), 0);
		dev->events.num_eqs++;
		fake_defer(fake, fake_destroy_eq, &dev->events.eq[role]);
	}

	fake->pd.ibpd.device = &dev->ibdev;
	KUNIT_ASSERT_EQ(test, mthca_alloc_pd(&fake->pd.ibpd, NULL), 0);
	fake_defer(fake, fake_dealloc_pd, &fake->pd.ibpd);
	return fake;
}

struct fake *fake_of_family(struct kunit *test)
{
	const struct fake_family *family = test->param_value;

	return fake_device(test, family->memfree);
}

static void fake_on_completion(struct ib_cq *cq, void *context)
{
	struct fake *fake = context;

	fake->notifications++;
}

static void fake_on_event(struct ib_event *event, void *context)
{
	struct fake *fake = context;

	fake->events++;
	fake->event = *event;
}

static void fake_destroy_cq(void *cq)
{
	mthca_destroy_cq(cq, NULL);
}

struct mthca_cq *fake_cq(struct fake *fake, u32 entries)
{
	struct mthca_cq *cq = fake_alloc(fake->test, sizeof(*cq));
	struct ib_cq_init_attr attr = { .cqe = entries };

	cq->ibcq.device = &fake->dev.ibdev;
	cq->ibcq.comp_handler = fake_on_completion;
	cq->ibcq.event_handler = fake_on_event;
	cq->ibcq.cq_context = fake;
	KUNIT_ASSERT_EQ(fake->test, mthca_create_cq(&cq->ibcq, &attr, NULL), 0);
	fake_defer(fake, fake_destroy_cq, &cq->ibcq);
	return cq;
}

static void fake_destroy_srq(void *srq)
{
	mthca_destroy_srq(srq, NULL);
}

struct mthca_srq *fake_srq(struct fake *fake, u32 depth, u32 sges)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = sges } };
	struct mthca_srq *srq = fake_alloc(fake->test, sizeof(*srq));

	srq->ibsrq.device = &fake->dev.ibdev;
	srq->ibsrq.pd = &fake->pd.ibpd;
	srq->ibsrq.event_handler = fake_on_event;
	srq->ibsrq.srq_context = fake;
	KUNIT_ASSERT_EQ(fake->test, mthca_create_srq(&srq->ibsrq, &init, NULL), 0);
	fake_defer(fake, fake_destroy_srq, &srq->ibsrq);
	return srq;
}

static void fake_destroy_qp(void *qp)
{
	mthca_destroy_qp(qp, NULL);
}

/* The QP is in RTS. Without @cq, it gets one of its own. */
/* Returns an ERR_PTR if the driver refuses. */
struct mthca_qp *fake_try_qp(struct fake *fake, struct ib_qp_init_attr init, struct mthca_cq *cq,
			     struct mthca_srq *srq)
{
	struct mthca_qp *qp = fake_alloc(fake->test, sizeof(*qp));
	int err;

	qp->ibqp.device = &fake->dev.ibdev;
	qp->ibqp.pd = &fake->pd.ibpd;
	qp->ibqp.qp_type = init.qp_type;
	qp->ibqp.send_cq = &(cq ?: fake_cq(fake, 7))->ibcq;
	qp->ibqp.recv_cq = qp->ibqp.send_cq;
	qp->ibqp.srq = srq ? &srq->ibsrq : NULL;
	qp->ibqp.event_handler = fake_on_event;
	qp->ibqp.qp_context = fake;
	err = mthca_create_qp(&qp->ibqp, &init, NULL);
	if (err)
		return ERR_PTR(err);
	fake_defer(fake, fake_destroy_qp, &qp->ibqp);
	qp->state = IB_QPS_RTS;
	return qp;
}

struct mthca_qp *fake_qp_from(struct fake *fake, struct ib_qp_init_attr init, struct mthca_cq *cq,
			      struct mthca_srq *srq)
{
	struct mthca_qp *qp = fake_try_qp(fake, init, cq, srq);

	KUNIT_ASSERT_EQ(fake->test, PTR_ERR_OR_ZERO(qp), 0);
	return qp;
}

struct mthca_qp *fake_qp(struct fake *fake, enum ib_qp_type type, struct ib_qp_cap cap,
			 struct mthca_cq *cq, struct mthca_srq *srq)
{
	struct ib_qp_init_attr init = {
		.qp_type = type,
		.cap = cap,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};

	return fake_qp_from(fake, init, cq, srq);
}

/* These destroy an object early. Its memory stays, so a stale pointer still seems good. */
void fake_drop_cq(struct fake *fake, struct mthca_cq *cq)
{
	kunit_release_action(fake->test, fake_destroy_cq, &cq->ibcq);
}

void fake_drop_pd(struct fake *fake)
{
	kunit_release_action(fake->test, fake_dealloc_pd, &fake->pd.ibpd);
}

void fake_drop_srq(struct fake *fake, struct mthca_srq *srq)
{
	kunit_release_action(fake->test, fake_destroy_srq, &srq->ibsrq);
}

void fake_drop_qp(struct fake *fake, struct mthca_qp *qp)
{
	kunit_release_action(fake->test, fake_destroy_qp, &qp->ibqp);
}

static void fake_destroy_ah(void *ah)
{
	mthca_destroy_ah(ah, 0);
}

struct mthca_ah *fake_ah(struct fake *fake, struct rdma_ah_attr *attr)
{
	struct rdma_ah_init_attr init = { .ah_attr = attr, .flags = RDMA_CREATE_AH_SLEEPABLE };
	struct mthca_ah *ah = fake_alloc(fake->test, sizeof(*ah));

	ah->ibah.device = &fake->dev.ibdev;
	ah->ibah.pd = &fake->pd.ibpd;
	KUNIT_ASSERT_EQ(fake->test, mthca_create_ah(&ah->ibah, &init, NULL), 0);
	fake_defer(fake, fake_destroy_ah, &ah->ibah);
	return ah;
}

int fake_post_send(struct mthca_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	return to_mthca(qp->ibqp.device)->memfree ? mthca_post_send_memfree(&qp->ibqp, wr, bad) :
						    mthca_post_send_tavor(&qp->ibqp, wr, bad);
}

/* Posts to the QP's SRQ, if it has one. */
int fake_post_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	bool memfree = to_mthca(qp->ibqp.device)->memfree;

	if (qp->ibqp.srq)
		return memfree ? mthca_post_srq_memfree(qp->ibqp.srq, wr, bad) :
				 mthca_post_srq_tavor(qp->ibqp.srq, wr, bad);
	return memfree ? mthca_post_recv_memfree(&qp->ibqp, wr, bad) :
			 mthca_post_recv_tavor(&qp->ibqp, wr, bad);
}

/* One chain of empty requests, numbered from @first. */
int fake_sends(struct fake *fake, struct mthca_qp *qp, u32 first, u32 count)
{
	struct ib_send_wr *wr = fake_alloc(fake->test, count * sizeof(*wr));
	const struct ib_send_wr *bad;

	for (u32 i = 0; i < count; i++) {
		wr[i].wr_id = first + i;
		wr[i].opcode = IB_WR_SEND;
		wr[i].next = i + 1 < count ? &wr[i + 1] : NULL;
	}
	return fake_post_send(qp, wr, &bad);
}

int fake_recvs(struct fake *fake, struct mthca_qp *qp, u32 first, u32 count)
{
	struct ib_recv_wr *wr = fake_alloc(fake->test, count * sizeof(*wr));
	const struct ib_recv_wr *bad;

	for (u32 i = 0; i < count; i++) {
		wr[i].wr_id = first + i;
		wr[i].next = i + 1 < count ? &wr[i + 1] : NULL;
	}
	return fake_post_recv(qp, wr, &bad);
}

int fake_poll(struct mthca_cq *cq, int entries, struct ib_wc *wc)
{
	return to_mthca(cq->ibcq.device)->memfree ? mthca_poll_cq_memfree(&cq->ibcq, entries, wc) :
						    mthca_poll_cq_tavor(&cq->ibcq, entries, wc);
}

/* The latest value rung at @offset since the last call, or 0. */
u64 fake_take_doorbell(struct fake *fake, u32 offset)
{
	__be64 *doorbell = &fake->doorbells[offset / sizeof(*doorbell)];
	u64 value = be64_to_cpu(*doorbell);

	*doorbell = 0;
	return value;
}

/* Writes a CQ or EQ entry as the card does, which is only where it owns the slot. */
void fake_put_entry(struct kunit *test, void *entry, const u32 words[8])
{
	KUNIT_EXPECT_EQ_MSG(test, ((u8 *)entry)[31] & 0x80, 0x80, "the slot was not given back");
	cpu_to_be32_array(entry, words, 8);
}

void fake_expect_words(struct kunit *test, int line, const void *memory, const u32 *words,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		KUNIT_EXPECT_EQ_MSG(test, be32_to_cpup((const __be32 *)memory + i), words[i],
				    "word %zu, from line %d", i, line);
}

MODULE_DESCRIPTION("KUnit tests for the Mellanox InfiniHost driver");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("Dual BSD/GPL");
