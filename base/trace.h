/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_mthca

#if !defined(MTHCA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MTHCA_TRACE_H

#include <linux/tracepoint.h>

#include "base/base.h"
#include "formats/eqe.h"

/* Names are stored as text, so that tools can print a recording without the driver. */
#define mthca_assign_text(field, text) sprintf(__get_str(field), "%s", text)

TRACE_EVENT(mthca_command,
	    TP_PROTO(const struct mthca_card *card, const struct mthca_cmd *cmd, int err,
		     u64 start),
	    TP_ARGS(card, cmd, err, start),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(command, mthca_opcode_name(cmd->opcode))
			     __string(status, err ? "unanswered" : mthca_status_name(cmd->status))
			     __field(u32, modifier)
			     __field(u64, latency_ns)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(command, mthca_opcode_name(cmd->opcode));
			   mthca_assign_text(status, err ? "unanswered" :
						     mthca_status_name(cmd->status));
			   __entry->modifier = cmd->in_mod;
			   __entry->latency_ns = start ? ktime_get_ns() - start : 0;),
	    TP_printk("%s %s modifier=0x%x status=%s latency_ns=%llu", __get_str(device),
		      __get_str(command), __entry->modifier, __get_str(status),
		      __entry->latency_ns));

TRACE_EVENT(mthca_event,
	    TP_PROTO(const struct mthca_eq *eq, const struct mthca_eqe *eqe, u8 type),
	    TP_ARGS(eq, eqe, type),
	    TP_STRUCT__entry(__string(device, pci_name(eq->dev->pdev))
			     __string(event, mthca_event_name(type))
			     __field(u32, object)
			     __field(u8, eqn)
			     __field(u8, subtype)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(eq->dev->pdev));
			   mthca_assign_text(event, mthca_event_name(type));
			   __entry->object = be32_get_bits(eqe->object, MTHCA_24_BITS);
			   __entry->eqn = eq->eqn;
			   __entry->subtype = eqe->subtype;),
	    TP_printk("%s %s eqn=%u subtype=%u object=0x%06x", __get_str(device),
		      __get_str(event), __entry->eqn, __entry->subtype, __entry->object));

TRACE_EVENT(mthca_cq_error,
	    TP_PROTO(const struct mthca_card *card, u32 cqn, enum mthca_cause cause,
		     const char *owner, pid_t pid),
	    TP_ARGS(card, cqn, cause, owner, pid),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(cause, mthca_causes[cause].name)
			     __string(owner, owner)
			     __field(u32, cqn)
			     __field(pid_t, owner_pid)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(cause, mthca_causes[cause].name);
			   mthca_assign_text(owner, owner);
			   __entry->cqn = cqn;
			   __entry->owner_pid = pid;),
	    TP_printk("%s %s cqn=0x%06x owner=%s pid=%d", __get_str(device), __get_str(cause),
		      __entry->cqn, __get_str(owner), __entry->owner_pid));

TRACE_EVENT(mthca_qp_error,
	    TP_PROTO(const struct mthca_card *card, u32 qpn, const char *cause, const char *owner,
		     pid_t pid),
	    TP_ARGS(card, qpn, cause, owner, pid),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(cause, cause)
			     __string(owner, owner)
			     __field(u32, qpn)
			     __field(pid_t, owner_pid)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(cause, cause);
			   mthca_assign_text(owner, owner);
			   __entry->qpn = qpn;
			   __entry->owner_pid = pid;),
	    TP_printk("%s qpn=0x%06x owner=%s pid=%d: %s", __get_str(device), __entry->qpn,
		      __get_str(owner), __entry->owner_pid, __get_str(cause)));

/* Another thread can change the caller's comm at any time, so it goes in a fixed-size array. */
TRACE_EVENT(mthca_refusal,
	    TP_PROTO(const struct mthca_card *card, const char *caller, pid_t pid, int err,
		     const char *reason),
	    TP_ARGS(card, caller, pid, err, reason),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(reason, reason)
			     __array(char, caller, TASK_COMM_LEN)
			     __field(pid_t, caller_pid)
			     __field(int, err)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(reason, reason);
			   strscpy_pad(__entry->caller, caller, TASK_COMM_LEN);
			   __entry->caller_pid = pid;
			   __entry->err = err;),
	    TP_printk("%s caller=%s pid=%d err=%d: %s", __get_str(device), __entry->caller,
		      __entry->caller_pid, __entry->err, __get_str(reason)));

#define mthca_show_qp_state(state)						\
	__print_symbolic(state, { 0, "RESET" }, { 1, "INIT" }, { 2, "RTR" },	\
			 { 3, "RTS" }, { 4, "SQD" }, { 5, "SQE" }, { 6, "ERR" })

TRACE_EVENT(mthca_qp_transition,
	    TP_PROTO(const struct mthca_card *card, u32 qpn, enum ib_qp_state from,
		     enum ib_qp_state to, int err),
	    TP_ARGS(card, qpn, from, to, err),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __field(u32, qpn)
			     __field(int, err)
			     __field(u8, from)
			     __field(u8, to)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   __entry->qpn = qpn;
			   __entry->err = err;
			   __entry->from = from;
			   __entry->to = to;),
	    TP_printk("%s qpn=0x%06x %s->%s err=%d", __get_str(device), __entry->qpn,
		      mthca_show_qp_state(__entry->from), mthca_show_qp_state(__entry->to),
		      __entry->err));

TRACE_EVENT(mthca_fault,
	    TP_PROTO(const struct mthca_card *card, enum mthca_cause cause),
	    TP_ARGS(card, cause),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(cause, mthca_causes[cause].name)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(cause, mthca_causes[cause].name);),
	    TP_printk("%s %s", __get_str(device), __get_str(cause)));

TRACE_EVENT(mthca_state,
	    TP_PROTO(const struct mthca_card *card, const char *from, const char *to),
	    TP_ARGS(card, from, to),
	    TP_STRUCT__entry(__string(device, pci_name(card->pdev))
			     __string(from, from)
			     __string(to, to)),
	    TP_fast_assign(mthca_assign_text(device, pci_name(card->pdev));
			   mthca_assign_text(from, from);
			   mthca_assign_text(to, to);),
	    TP_printk("%s %s->%s", __get_str(device), __get_str(from), __get_str(to)));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
