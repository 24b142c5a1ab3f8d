// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What depends on the protocol. The owner of a PD is all that tells a driver which it serves. */

#include "base/base.h"
#include "fastreg/fastreg.h"

/*
 * mounts_file_systems: the card cannot receive a send with invalidate, and a server on a newer
 * card sends one only for some requests. So a mount succeeds, and later I/O waits for ever.
 * These are served only with fast_registration=Y. NFS's server has the same name, but no MRs.
 *
 * peers_invalidate: the card cannot send one either. This server's clients check each reply, and
 * invalidate the key themselves if it came as a plain send. Those of any other would free pages
 * that the key still reaches.
 *
 * shares_regions: SRP makes its new MRs before it frees the old, so with full tables it can
 * reconnect only by sharing. It retries an I/O that finds no region. NFS would fail that I/O,
 * and iSER's idle MRs would keep every region for ever.
 */
static const struct {
	const char *module;
	bool mounts_file_systems;
	bool peers_invalidate;
	bool shares_regions;
} mthca_consumers[] = {
	{ "rpcrdma", .mounts_file_systems = true, .peers_invalidate = true },
	{ "cifs", .mounts_file_systems = true },
	{ "smbdirect", .mounts_file_systems = true },
	{ "nvmet_rdma", .peers_invalidate = true },
	{ "ib_isert", .peers_invalidate = true },
	{ "ib_srp", .shares_regions = true },
};

void mthca_pd_note_owner(struct mthca_pd *pd)
{
	const char *module = pd->ibpd.res.kern_name;

	for (int i = 0; module && i < ARRAY_SIZE(mthca_consumers); i++) {
		if (!strcmp(module, mthca_consumers[i].module)) {
			pd->mounts_file_systems = mthca_consumers[i].mounts_file_systems;
			pd->peers_invalidate = mthca_consumers[i].peers_invalidate;
			pd->shares_regions = mthca_consumers[i].shares_regions;
		}
	}
}

/* For an object that only a client asks for. Returns -EPERM if the PD's owner is not served. */
int mthca_check_client(const struct mthca_pd *pd, const char *object)
{
	struct mthca_dev *dev = to_mthca(pd->ibpd.device);
	const char *module = pd->ibpd.res.kern_name;

	if (!pd->mounts_file_systems || mthca_params.fast_registration != MTHCA_FASTREG_AUTO)
		return 0;

	mthca_warn_ratelimited(dev, "Refused a mount by %s: with a server on a newer card its I/O would hang, since this card cannot receive a send with invalidate. If no server has one, set fast_registration=Y.\n",
			       module);
	return mthca_refuse(dev, -EPERM, "%s: %s needs fast_registration=Y", object, module);
}
