<version>
    <file>
        <physical_name>ozma_1.00_x86_64-pc-linux-gnu</physical_name>
        <main_program/>
    </file>
    <api_version>7.20.5</api_version>
</version>
