// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>

#include "../../../lab/guest/lab_device.h"
#include "cases.h"
#include "model.h"

void model_read(int card, struct model_stats *stats)
{
	union lab_text text;

	sprintf(text.chars, "%d stats", card);
	CHECK(lab_exchange(&text));
	memcpy(stats->text, text.chars, sizeof(stats->text));
}

static const char *find_value(const struct model_stats *stats, const char *key)
{
	const char *line;
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "\n%s=", key);
	line = strstr(stats->text, prefix);
	return line ? line + strlen(prefix) : NULL;
}

uint64_t model_value(const struct model_stats *stats, const char *key)
{
	const char *value = find_value(stats, key);

	CHECK(value);
	return strtoull(value, NULL, 10);
}

uint64_t model_counter(int card, const char *key)
{
	struct model_stats stats;

	model_read(card, &stats);
	if (!strncmp(key, "command_", strlen("command_")) && !find_value(&stats, key))
		return 0;
	return model_value(&stats, key);
}

void model_tell(int card, const char *format, ...)
{
	union lab_text text;
	int length = sprintf(text.chars, "%d ", card);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text.chars + length, sizeof(text) - length, format, arguments);
	va_end(arguments);
	if (!lab_exchange(&text))
		errx(1, "the model refuses '%s': %s", format, text.chars);
}

void model_profile(const char *start_or_stop)
{
	union lab_text text;

	sprintf(text.chars, "profile %s", start_or_stop);
	CHECK(lab_exchange(&text));
}
