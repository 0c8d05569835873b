// SFrame's numbers, for the reader and the writer.
#pragma once

#define SFRAME_MAGIC 0xdee2
#define SFRAME_HEADER_SIZE 28
#define SFRAME_V1_REPEAT_SIZE 16 // version 1 does not store it; this is a PLT stub
#define SFRAME_TYPE_FLEXIBLE 1

enum sframe_flag {
	SFRAME_SORTED = 1,
	SFRAME_PC_RELATIVE = 4
};

enum sframe_function_info {
	INFO_ADDRESS_WIDTH = 0x0f,
	INFO_REPEATS = 0x10,
	INFO_SIGNAL_FRAME = 0x80
};

enum sframe_row_info {
	ROW_CFA_FROM_SP = 0x01,
	ROW_COUNT_SHIFT = 1,
	ROW_WIDTH_SHIFT = 5,
	ROW_SIGNED_RETURN = 0x80
};

enum sframe_control_word {
	CONTROL_FROM_REGISTER = 1,
	CONTROL_LOAD = 2,
	CONTROL_REGISTER_SHIFT = 3
};
