// SPDX-License-Identifier: GPL-2.0-or-later
/* On x86 a process can step itself, which is much quicker. On arm64 its parent traces it. */

#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "cases.h"
#include "steps.h"

static uintptr_t text_start, text_end;
static volatile int steps_left;
static volatile bool interrupted;
static void (*on_interrupt)(void);

static void start_counting(pid_t pid, int steps)
{
	char line[256];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "r");
	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "libmthca") && strstr(line, " r-xp "))
			CHECK_EQ(sscanf(line, "%lx-%lx", &text_start, &text_end), 2);
	CHECK(text_end);
	fclose(maps);
	steps_left = steps;
}

static bool count_step(uintptr_t at)
{
	return at < text_start || at >= text_end || steps_left--;
}

static void catch_traps(void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };

	CHECK_EQ(sigaction(SIGTRAP, &action, NULL), 0);
}

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static volatile bool stepping;

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number;
	(void)info;
	if (stepping && count_step(registers[REG_RIP])) {
		registers[REG_EFL] |= TRAP_FLAG;
		return;
	}
	registers[REG_EFL] &= ~TRAP_FLAG;
	interrupted = stepping;
	if (interrupted)
		on_interrupt();
}

void steps_begin(int steps, void (*interrupt)(void))
{
	on_interrupt = interrupt;
	start_counting(getpid(), steps);
	catch_traps(on_step);
	stepping = true;
	raise(SIGTRAP);
}

bool steps_end(void)
{
	stepping = false;
	return interrupted;
}

void steps_attend(pid_t child, int steps)
{
	(void)child;
	(void)steps;
}

#else

/* It stops a traced process, and others ignore it. */
#define END_SIGNAL SIGURG

static void on_last_step(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)info;
	(void)context;
	interrupted = true;
	on_interrupt();
}

void steps_begin(int steps, void (*interrupt)(void))
{
	(void)steps;
	on_interrupt = interrupt;
	catch_traps(on_last_step);
	CHECK_EQ(ptrace(PTRACE_TRACEME, 0, NULL, NULL), 0);
	raise(SIGTRAP);
}

bool steps_end(void)
{
	raise(END_SIGNAL);
	return interrupted;
}

static long await_signal(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	return WSTOPSIG(status);
}

static uintptr_t next_instruction(pid_t child)
{
	struct user_regs_struct registers;
	struct iovec set = { &registers, sizeof(registers) };

	CHECK_EQ(ptrace(PTRACE_GETREGSET, child, (void *)NT_PRSTATUS, &set), 0);
	return registers.pc;
}

void steps_attend(pid_t child, int steps)
{
	long pending = await_signal(child);

	start_counting(child, steps);
	while (pending == SIGTRAP && count_step(next_instruction(child))) {
		CHECK_EQ(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
		pending = await_signal(child);
	}
	CHECK_EQ(ptrace(PTRACE_DETACH, child, NULL, (void *)pending), 0);
}

#endif
